"""Runs the program as ReFrame, Phoronix and CI systems do."""

import json
import re
import shutil
from xml.etree import ElementTree

import pytest
from junitparser import Failure, JUnitXml, Skipped
from processes import ROOT, run

PROFILE = ROOT / "deploy/phoronix/cnnbench-1.0.0"
RELEASED = ROOT / "tests/fixtures/released/802fe32"


def reframe(folder, name, *settings, status=0):
    command = ["reframe", "-c", ROOT / "deploy/reframe", "-r", "-n", name, f"--report-file={folder}/report.json"]
    command += [f"-S{setting}" for setting in ("model=lenet", *settings)]
    run(command, {"HOME": str(folder), "PYTHONDONTWRITEBYTECODE": "1"}, status, cwd=folder)
    (case,) = json.loads((folder / "report.json").read_text())["runs"][0]["testcases"]
    return case


def figures_of(case):
    return {name.split(":")[-1]: values[0] for name, values in case["perfvalues"].items()}


def test_reframe_trains(tmp_path):
    flags = "flags=--num_gpus=2 --batch_size=4 --num_batches=3 --init_learning_rate=1e-6"
    figures = figures_of(reframe(tmp_path, "CnnbenchTraining", flags))
    (kept,) = tmp_path.glob("output/**/result.json")
    assert figures["total_rate"] == json.loads(kept.read_text())["images_per_sec"] == 2 * figures["device_rate"]
    slow = reframe(tmp_path, "CnnbenchTraining", flags, "min_images_per_sec=1e9", status=1)
    assert "for each device is below" in slow["fail_reason"]


@pytest.mark.parametrize(("floor", "reason"), [("0.001", None), ("1e9", "slow.*Drain: "), ("0", "could not be judged")])
def test_reframe_accepts(tmp_path, floor, reason):
    settings = ["flags=--num_gpus=1 --batch_size=4", "duration=1s", f"min_images_per_sec={floor}"]
    case = reframe(tmp_path, "CnnbenchAcceptance", *settings, status=int(reason is not None))
    assert re.search(reason, case["fail_reason"]) if reason else figures_of(case)["slowest_device"] > 0


def test_the_phoronix_profile_installs_runs_and_finds_the_rate(tmp_path):
    home = {"HOME": str(tmp_path), "LOG_FILE": str(tmp_path / "the log")}
    assert "not on the PATH" in run([PROFILE / "install.sh"], home | {"CNNBENCH": "missing"}, status=2, cwd=tmp_path)
    run([PROFILE / "install.sh"], home, cwd=tmp_path)
    assert (tmp_path / "install-exit-status").read_text() == "0\n"

    def status_of(*words):
        run(["./cnnbench", *words], home, cwd=tmp_path)
        return int((tmp_path / "test-exit-status").read_text())

    settings = ElementTree.parse(PROFILE / "test-definition.xml").find("TestSettings")
    menus = [
        [option.findtext("ArgumentPrefix") + value.text for value in option.iter("Value")]
        for option in settings.iter("Option")
    ]
    first = [settings.findtext("Default/Arguments"), *(menu[0] for menu in menus)]
    for word in (word for menu in menus for word in menu if word != "--device=gpu"):
        assert (
            status_of(*first, word, "--image_size=224", "--dry_run") == 0 or "OOM" in (tmp_path / "the log").read_text()
        )
    assert status_of("--no_such_flag") == 1

    assert status_of(*first, "--model=lenet", "--result_file=run.json") == 0
    template = ElementTree.parse(PROFILE / "results-definition.xml").findtext("ResultsParser/OutputTemplate")
    (rate,) = re.findall(f"^{template.replace('#_RESULT_#', r'(\S+)')}$", (tmp_path / "the log").read_text(), re.M)
    assert float(rate) == pytest.approx(json.loads((tmp_path / "run.json").read_text())["images_per_sec"], abs=0.01)


SUITE = "suite --out=suite --model=lenet --batch_size=2 --num_batches=2 --repeats=1 --kernels=library"
ODD = "<&\"'\x1b\udcff]]>"


@pytest.mark.parametrize(
    ("words", "status", "verdict"),
    [
        ("compare suite0 suite0", 0, "not judged"),
        ("compare suite0 suite0 --fail_below=0.97", 0, "pass"),
        ("compare suite0 suite0 --fail_below=2", 3, "fail"),
        (f"{SUITE} --variant={ODD.replace(':', '')}:A=1 --fail_below=0.0001", 0, "pass"),
        (f"{SUITE} --variant=A=1 --fail_below=1000", 3, "fail"),
        ("report accept0 --out=page.html --fail_below=0", 0, "pass"),
        ("accept --out=new --model=lenet --batch_size=4 --num_gpus=1 --duration=1s", 0, "not judged"),
        ("check --device=cpu --model=lenet", 0, "pass"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_the_json_and_junit_verdicts_agree(tmp_path, words, status, verdict):
    for name in ("suite", "accept"):
        shutil.copytree(RELEASED / name, tmp_path / f"{name}0")
    files = ["--result_file=verdict.json", "--junit_file=junit.xml"]
    run(["cnnbench", *words.split(), *files], status=status, cwd=tmp_path, errors="replace")
    result = json.loads((tmp_path / "verdict.json").read_text())
    assert (result["schema"], result["verdict"]) == (1, verdict)

    (suite,) = JUnitXml.fromfile(str(tmp_path / "junit.xml"))
    words_for = {Failure: "fail", Skipped: "not judged"}
    statuses = [words_for[type(case.result[0])] if case.result else "pass" for case in suite]
    assert statuses == [case["status"] for case in result["cases"]] != []
    assert (suite.tests, suite.failures) == (len(statuses), len(result["failures"]))
    assert (suite.failures > 0) == (verdict == "fail")
