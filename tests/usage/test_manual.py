"""Runs the commands of the README and the manual, page by page, and follows their links."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from processes import RECORDS, ROOT, free_port, run

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# These need a scheduler, an engine, the network or a GPU, or the checkout. test_deploy.py has their parts.
ELSEWHERE = re.compile(r"(sbatch|qsub|kubectl|docker|apptainer|curl|tar|\./dev (test|bench))\b")


def commands_of(page):
    blocks = re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.S | re.M)
    lines = "".join(blocks).replace("\\\n", "").splitlines()
    return [line for line in lines if line and not ELSEWHERE.match(line)]


@pytest.fixture(scope="module")
def desk(tmp_path_factory, cifar):
    """A folder with the program, and all that the manual takes a reader to have."""
    folder = tmp_path_factory.mktemp("desk")
    script = folder / "cnnbench"
    script.write_text(f'#!/bin/sh\nexec "{sys.executable}" "{Path(__file__).with_name("shortened.py")}" "$@"\n')
    script.chmod(0o755)
    pets = ROOT / "tests/fixtures/folders/clean/train"
    for name, target in {
        "imagenet": RECORDS,
        "cifar10": cifar,
        "pets": pets,
        "quickstart": ROOT / "quickstart",
    }.items():
        (folder / name).symlink_to(target)
    earlier = """
        for weights in resnet18_torch:resnet18.a1_in1k efficientnet_b0:efficientnet_b0.ra_in1k; do
          name=${weights#*:} commit=$(printf %040d 0)
          model=hub/models--timm--$name
          mkdir -p $model/refs $model/snapshots/$commit && echo $commit >$model/refs/main
          printf '{"architecture": "%s"}' ${name%.*} >$model/snapshots/$commit/config.json
          ./cnnbench --model=${weights%:*} --train_dir=$name
          mv $name/*.safetensors $model/snapshots/$commit/model.safetensors
        done
        ./cnnbench --model=resnet50 --result_file=run.json >old.log && cp old.log old_tensorflow.log
    """
    run(["bash", "-ec", earlier], {"PROGRAM": os.environ["CNNBENCH"]}, cwd=folder)
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if commands_of(page)], ids=lambda page: page.name)
def test_the_commands_run(page, desk, tmp_path):
    shutil.copytree(desk, tmp_path, symlinks=True, dirs_exist_ok=True)
    script = ["set -ex"]
    for line in commands_of(page):
        command = line.split("  #")[0].strip()
        if "--job_name" in command:  # The processes of one job.
            script.append(f"{command} & jobs+=($!)")
        elif "--fail_below" in command:  # Speed is not tested.
            script += ["[[ ! -d today ]] || cp -r today yesterday", f"{command} || (($? == 3))"]
        else:
            script.append(command)
    script.append('for job in "${jobs[@]}"; do wait "$job"; done')
    variables = {f"ADDRESS_{name}": f"127.0.0.1:{free_port()}" for name in ("a_50000", "a_50001", "b_50001")}
    variables |= {"PROGRAM": os.environ["CNNBENCH"], "CNNBENCH": str(tmp_path / "cnnbench")}
    variables |= {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1"}
    run(["bash", "-c", "\n".join(script)], variables, cwd=tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_the_chart_has_the_manuals_figures():
    assert run([sys.executable, ROOT / "scripts/speed_chart.py"]) == (ROOT / "docs/speed.svg").read_text()
