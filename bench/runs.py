"""One timed run of cnnbench or of PyTorch, each in a fresh process and from the same flags."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass
class Result:
    images_per_sec: float
    peak_bytes: int
    planned_bytes: int | None = None
    first_step_seconds: float | None = None
    fraction_of_peak: float | None = None


class RunFailed(Exception):
    pass


def peak_resident_bytes() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def output_of(command: list[str], environment: dict[str, str] | None = None) -> str:
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode != 0:
        raise RunFailed(f"{' '.join(command)} ended with status {done.returncode}:\n{done.stderr[-2000:]}")
    sys.stderr.writelines(line for line in done.stderr.splitlines(keepends=True) if line.startswith("cnnbench:"))
    return done.stdout


def cnnbench_record(program: str, flags: list[str]) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "record.json"
        output_of([program, "--optimizer=momentum", f"--result_file={file}", *flags])
        return json.loads(file.read_text())


def run_cnnbench(program: str, flags: list[str]) -> Result:
    record = cnnbench_record(program, flags)
    return Result(
        record["images_per_sec"],
        **record["memory"],
        first_step_seconds=record["first_step_seconds"],
        fraction_of_peak=record["efficiency"]["fraction_of_peak"],
    )


def peer_command(flags: list[str], script: str = "peer.py") -> list[str]:
    return [sys.executable, str(Path(__file__).with_name(script)), *flags]


def peer_variables(flags: list[str]) -> dict[str, str]:
    """On a CPU, PyTorch loses up to half of its time to fresh pages, unless its allocator keeps what is freed."""
    if "--device=cpu" not in flags:
        return {}
    tcmalloc = Path(sys.prefix) / "lib/libtcmalloc.so"
    if tcmalloc.exists():
        return {"LD_PRELOAD": str(tcmalloc.resolve())}
    return {"GLIBC_TUNABLES": f"glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold={2**40}"}


def run_peer(flags: list[str], script: str = "peer.py") -> Result:
    output = output_of(peer_command(flags, script), os.environ | peer_variables(flags))
    return Result(**json.loads(output.splitlines()[-1]))


def run_runtime(name: str, file: str, flags: list[str]) -> Result:
    """The runtimes keep their own memory, and OpenVINO crashes under tcmalloc."""
    return Result(**json.loads(output_of(peer_command([name, file, *flags], "peer_runtimes.py"))))


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def models_and_batches(text: str) -> list[tuple[str, int]]:
    """From 'vgg16:16,alexnet:128'."""
    return [(name, positive(batch)) for name, batch in (item.split(":") for item in text.split(","))]
