#!/usr/bin/env python3
"""Runs 'cnnbench check' on this host's first GPU, and then races cnnbench against PyTorch there.

PyTorch is that of the Python (3.10 or later) that runs this. If it has NVIDIA's wheels,
cnnbench takes its cuDNN from them too.
"""

import argparse
import importlib.util
import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from runs import Result, RunFailed, models_and_batches, positive, run_cnnbench, run_peer

# After the first, in the order of the time that torch.compile takes.
MODELS = "resnet50_v1.5:256,alexnet:512,vgg16:128,inception3:256,resnet152:128"
OURS, EAGER, COMPILED = "cnnbench", "PyTorch eager", "PyTorch compiled"
FAULT = 3


def wheel_folder() -> str:
    wheels = importlib.util.find_spec("nvidia")
    places = (wheels and wheels.submodule_search_locations) or []
    return next((place for place in places if Path(place, "cudnn").is_dir()), "")


def check(options: argparse.Namespace) -> int:
    """Its status. It gets half of the time, so that some is left for the race."""
    command = [options.cnnbench, "check", f"--device={options.device}", options.libraries]
    try:
        return subprocess.run(command, timeout=options.seconds / 2).returncode
    except subprocess.TimeoutExpired:
        print("The check ran out of time. Run 'cnnbench check' alone to see it to its end.", flush=True)
        return FAULT


def race(options: argparse.Namespace, deadline: float) -> dict[tuple[str, str], float]:
    """Images a second by model and contender. What fails or finds no time left is named, and left out."""
    contenders: dict[str, Callable[[list[str], float], Result]] = {
        OURS: lambda flags, seconds: run_cnnbench(options.cnnbench, [*flags, options.libraries], seconds),
        EAGER: run_peer,
        COMPILED: lambda flags, seconds: run_peer([*flags, "--compile"], seconds),
    }
    # torch.compile takes minutes, so it waits until the rest is done.
    runs = [(model, name) for model in options.models for name in contenders]
    runs.sort(key=lambda run: run[1] == COMPILED)

    rates = {}
    for (model, batch), name in runs:
        flags = [f"--device={options.device}", f"--precision={options.precision}", f"--model={model}"]
        flags += [f"--batch_size={batch}", "--num_warmup_batches=10", f"--num_batches={options.steps}"]
        report = partial(print, f"{model}, {name}:", flush=True)
        if time.monotonic() >= deadline:
            report("out of time")
            continue
        try:
            rates[model, name] = contenders[name](flags, deadline - time.monotonic()).images_per_sec
            report(f"{rates[model, name]:.1f} images/s")
        except RunFailed as failure:
            report(failure)
    return rates


def print_table(options: argparse.Namespace, rates: dict[tuple[str, str], float]) -> None:
    print(f"\nImages/s in {options.precision}, with momentum, on synthetic data")
    print(f"{'Model':16}{'Batch':>6}{OURS:>12}{EAGER:>18}{COMPILED:>18}  Ratio to the better")
    for model, batch in options.models:
        ours, eager, compiled = (rates.get((model, name)) for name in (OURS, EAGER, COMPILED))
        cells = [f"{rate:.1f}" if rate else "-" for rate in (ours, eager, compiled)]
        ratio = f"{ours / max(eager, compiled or 0):.2f}{'' if compiled else ' (to eager)'}" if ours and eager else "-"
        print(f"{model:16}{batch:>6}{cells[0]:>12}{cells[1]:>18}{cells[2]:>18}  {ratio}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cnnbench", default=str(Path(__file__).resolve().parents[1] / "bin/cnnbench"))
    parser.add_argument("--device", choices=["gpu", "cpu"], default="gpu")
    parser.add_argument("--nvidia_libraries", default=wheel_folder(), help="as for cnnbench")
    parser.add_argument("--models", type=models_and_batches, default=MODELS, help="default: %(default)s")
    parser.add_argument("--precision", choices=["fp32", "tf32", "bf16", "fp16"], default="fp16")
    parser.add_argument("--steps", type=positive, default=50, help="timed steps in each run")
    parser.add_argument("--seconds", type=positive, default=570, help="end the race this long after the start")
    parser.add_argument("--no_check", action="store_true")
    options = parser.parse_args()
    options.libraries = f"--nvidia_libraries={options.nvidia_libraries}"

    deadline = time.monotonic() + options.seconds
    os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    status = 0 if options.no_check else check(options)
    if status not in (0, FAULT):  # After a fault, the race still tells more.
        return status
    rates = race(options, deadline)
    print_table(options, rates)
    return status or int(any((model, OURS) not in rates for model, _ in options.models))


if __name__ == "__main__":
    sys.exit(main())
