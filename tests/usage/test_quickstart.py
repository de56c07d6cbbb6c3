import json
import re

import pytest
from processes import RECORDS, ROOT, background, finish, free_port, run

FULL, HVD, PADDLE, FETCH = (
    ROOT / f"quickstart/{name}.sh"
    for name in ("bfloat16_training_full", "bfloat16_training_hvd", "vgg16_paddle", "fetch_data")
)
SHORT = ["--num_batches=3", "--image_size=64", "--kernels=library"]
SPEED = r"Batch \[3\]:  last 3 steps exp/sec = [\d.]+, total average exp/sec = [\d.]+\n"
NUMBER = r"\d+\.\d{6}"


@pytest.fixture
def intel(tmp_path):
    out = str(tmp_path / "new out")
    return {"OUTPUT_DIR": out, "DATASET_DIR": str(RECORDS), "PRECISION": "bfloat16", "BATCH_SIZE": "2", "Tile": "1"}


@pytest.mark.parametrize("tiles", [1, 2])
def test_intels_full_script_trains_and_evaluates_on_the_data(intel, tmp_path, tiles):
    run([FULL, *SHORT], intel | {"Tile": str(tiles)})
    for tile in range(tiles):
        log = (tmp_path / f"new out/resnet50_bf16_trn_t{tile}_raw.log").read_text()
        assert re.search(f"Dataset: +imagenet\n.*Precision: +bf16.*\n{SPEED}.*Accuracy @ 1 = .*6 examples", log, re.S)
    assert len(list(tmp_path.glob("new out/**/model.ckpt-3.safetensors"))) == tiles


def test_intels_horovod_script_follows_the_recipe_on_two_ranks(intel, tmp_path):
    run([HVD, *SHORT, f"--result_file={tmp_path}/run.json"], intel)
    assert re.search(r"\n\[0\] " + SPEED, (tmp_path / "new out/resnet50_bfloat16_training_hvd.log").read_text())
    assert (tmp_path / "new out/main/model.ckpt-3.safetensors").exists()
    record = json.loads((tmp_path / "run.json").read_text())
    recipe = {"model": "resnet50_v1.5", "precision": "bf16", "nesterov": False, "weight_decay": 1e-4}
    assert record["config"].items() >= recipe.items()
    steps_in_5_epochs = 5 * 24 // 4
    assert record["steps"][1]["learning_rate"] == pytest.approx(0.128 * 4 / 256 / steps_in_5_epochs)


@pytest.mark.parametrize(
    "change",
    [{name: ""} for name in ("OUTPUT_DIR", "DATASET_DIR", "PRECISION", "Tile")]
    + [{"OUTPUT_DIR": str(RECORDS)}, {"DATASET_DIR": "nowhere"}, {"PRECISION": "fp32"}, {"BATCH_SIZE": "2 x"}],
)
def test_intels_checks_give_one_line(intel, change):
    (line,) = run([FULL], intel | change, status=1).splitlines()
    assert next(iter(change)) in line


def test_a_failed_run_fails_intels_scripts(intel, tmp_path):
    assert "no_such_flag" in run([FULL, "--no_such_flag"], intel | {"Tile": "2"}, status=1)
    assert "no_such_flag" in run([HVD, "--no_such_flag"], intel | {"OUTPUT_DIR": str(tmp_path / "2")}, status=1)


def test_paddles_job_runs_on_two_servers_and_two_trainers(cifar):
    job = {"PADDLE_INIT_PSERVERS": "127.0.0.1,127.0.0.2", "PADDLE_INIT_PORT": str(free_port()), "TRAINERS": "2"}
    line = [PADDLE, "--local", "0", "--batch_size", "20", "--num_passes=2", "--kernels=library"]
    with background() as start:
        servers = [start(line, job | {"TRAINING_ROLE": "PSERVER", "POD_IP": f"127.0.0.{i}"}) for i in (1, 2)]
        trainers = [start(line, job | {"PADDLE_INIT_TRAINER_ID": i, "DATA_DIR": str(cifar)}) for i in "01"]
        logs = [finish(process) for process in trainers + servers]
    for task, log in enumerate(logs[:2]):
        assert log.startswith("-----------  Configuration Arguments -----------\nbatch_size: 20\n")
        step = rf"Pass = (\d), Iters = (\d), Loss = {NUMBER}, Accuracy = {NUMBER}, Speed = \d+\.\d\d img/s\n"
        assert re.findall(step, log) == [("0", "1"), ("0", "2"), ("1", "3"), ("1", "4")]
        end = rf"Task:{task} Pass = (\d), Training performance = {NUMBER} imgs/s, Train accuracy = {NUMBER}, Test "
        assert re.findall(rf"{end}accuracy = {NUMBER}\n\n", log) == ["0", "1"]


def test_paddles_tensorflow_twin_has_its_own_words(cifar):
    line = [PADDLE, "--ps_hosts", f"127.0.0.1:{free_port()}", "--worker_hosts=127.0.0.1:1", "--num_passes=1"]
    with background() as start:
        server = start([*line, "--job_name", "ps"])
        log = run([*line, "--job_name=worker", "--batch_size=40", f"--data_dir={cifar}", "--kernels=library"])
        finish(server)
    assert re.search(rf"Iters = 1, .*, Speed=\d+\.\d\d imgs/sec\n(.*\n)*Pass = 0, Train speed = {NUMBER} imgs/s", log)


def test_a_download_is_checked_heeds_the_proxy_and_happens_once(web, tmp_path):
    folder, url = tmp_path / "data/set", "http://127.0.0.1:1/set.tar.gz"
    proxy = {"http_proxy": web.url}
    assert web.checksum in run([FETCH, url, "0" * 64, folder], proxy, status=1)
    assert not folder.exists()
    web.requests.clear()
    with background() as start:
        for process in [start([FETCH, url, web.checksum, folder], proxy) for _ in range(3)]:
            finish(process)
    assert web.requests == [url]
    assert (folder / "cifar-10-batches-bin/test_batch.bin").exists()
    assert "Remove it" in run([FETCH, url, "0" * 64, folder], proxy, status=1)
