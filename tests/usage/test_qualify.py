import json
import signal
import sys
import tarfile

import pytest
from processes import ROOT, background, run

QUALIFY = [sys.executable, ROOT / "bench/qualify.py"]
# It finds a fault in one model's checks, and hangs in those of all.
FAULTY_GPU = """#!/bin/bash
for word; do
  [[ $word != --result_file=* ]] || echo '{"images_per_sec": 5}' >"${word#*=}"
done
[[ $1 != check || $* != *--model* ]] || exit 3
[[ $1 != check ]] || { echo "the first row is fine"; sleep 600; }
"""


def read_archive(folder):
    with tarfile.open(folder / "qualify.tar.gz") as archive:
        return {
            each.name.removeprefix("qualify/"): archive.extractfile(each).read() for each in archive if each.isfile()
        }


def test_it_goes_by_value_and_past_faults_and_hangs(tmp_path):
    program = tmp_path / "cnnbench"
    program.write_text(FAULTY_GPU)
    program.chmod(0o755)
    flags = [f"--cnnbench={program}", "--models=first:2,second:2", "--seconds=15", f"--out={tmp_path / 'out'}"]
    output = run([*QUALIFY, *flags], status=3)
    expected = [
        "Device profile: ok",
        "first on the GPU, cnnbench: 5.0 images/s",
        "first on the GPU, PyTorch eager",
        "Checks of first: ended with status 3",
        "first on the GPU, PyTorch compiled",
        "first on the CPU, cnnbench: 5.0 images/s",
        "first on the CPU, PyTorch eager",
        "second on the GPU, cnnbench",
        "the first row is fine\nChecks of all models: out of time",
        "Images/s with momentum",
    ]
    assert sorted(expected, key=output.index) == expected
    assert b"the first row is fine" in read_archive(tmp_path / "out")["check-all.log"]
    assert "is there already" in run([*QUALIFY, *flags], status=2)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_cut_short_it_leaves_its_records_logs_and_tuner_choices(tmp_path, ending):
    flags = ["--cnnbench=cnnbench", "--device=cpu", "--precision=fp32", "--models=lenet:4", "--no_check", "--steps=2"]
    with background() as start:
        process = start([*QUALIFY, *flags, f"--out={tmp_path / 'out'}"], {"TMPDIR": str(tmp_path)})
        assert any("lenet on the CPU, cnnbench:" in line for line in process.stdout)
        process.send_signal(ending)
        process.wait()
    files = read_archive(tmp_path / "out")
    assert json.loads(files["cpu-fp32-lenet-4-cnnbench.json"])["images_per_sec"] > 0
    assert b"total images/sec" in files["cpu-fp32-lenet-4-cnnbench.log"]
    assert b"Bandwidth" in files["info.log"]
    assert any(name.startswith("cache/") for name in files)
