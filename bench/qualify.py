#!/usr/bin/env python3
"""Checks this host's first GPU, and races cnnbench against PyTorch on it and on all cores of the CPU.

The most useful results come first, and each is printed at once. PyTorch comes from the Python
(3.10 or later) that runs this script. If that Python has NVIDIA's wheels, cnnbench uses their cuDNN too.
"""

import argparse
import importlib.util
import json
import os
import signal
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from logbook import ARCHIVE, Logbook, Outcome, open_logbook
from runs import models_and_batches, peer_command, peer_variables, positive

# After the first, in the order of the time that torch.compile takes.
MODELS = "resnet50_v1.5:256,alexnet:512,vgg16:128,inception3:256,resnet152:128"
OURS, LIBRARY, EAGER, COMPILED = "cnnbench", "library kernels", "PyTorch eager", "PyTorch compiled"
FAULT = 3
# No step may take more than this share of the whole time, so one that hangs leaves some for the others.
LARGEST_SHARE = 1 / 3


@dataclass(frozen=True)
class Race:
    device: str
    precision: str
    model: str
    batch: int
    warmup_steps: int
    steps: int

    def flags(self) -> list[str]:
        return [
            f"--device={self.device}",
            f"--precision={self.precision}",
            f"--model={self.model}",
            f"--batch_size={self.batch}",
            f"--num_warmup_batches={self.warmup_steps}",
            f"--num_batches={self.steps}",
        ]


class Qualification:
    def __init__(self, options: argparse.Namespace, logbook: Logbook) -> None:
        self.options = options
        self.logbook = logbook
        self.deadline = time.monotonic() + options.seconds
        self.rates: dict[Race, dict[str, float]] = {}
        self.status = 0

    def seconds_for_a_step(self) -> float:
        return float(min(self.deadline - time.monotonic(), LARGEST_SHARE * self.options.seconds))

    def run_cnnbench(self, name: str, words: list[str], shown: bool) -> Outcome:
        libraries = [f"--nvidia_libraries={self.options.nvidia_libraries}"] if self.options.nvidia_libraries else []
        outcome = self.logbook.run(name, [self.options.cnnbench, *words, *libraries], self.seconds_for_a_step(), shown)
        if outcome.status:
            self.status = max(self.status, FAULT if outcome.status == FAULT else 1)
        return outcome

    def report(self, title: str, outcome: Outcome, success: str = "ok") -> None:
        failure = f"ended with status {outcome.status}\n{''.join(outcome.lines[-10:])}".rstrip()
        self.logbook.say(
            f"{title}: {'out of time' if outcome.status is None else failure if outcome.status else success}"
        )

    def describe_device(self) -> None:
        words = ["info", f"--device={self.options.device}"]
        if self.options.device == "gpu":
            words.append(f"--out={self.logbook.folder / 'device_profile.json'}")
        self.report("Device profile", self.run_cnnbench("info", words, shown=True))

    def check(self, model: str | None) -> None:
        if self.options.no_check:
            return
        words = ["check", f"--device={self.options.device}", "--seconds_per_check=90"]
        words += [f"--model={model}"] if model else []
        self.report(
            f"Checks of {model or 'all models'}", self.run_cnnbench(f"check-{model or 'all'}", words, shown=True)
        )

    def time_cnnbench(self, name: str, flags: list[str], shown: bool) -> tuple[Outcome, float | None]:
        record = self.logbook.folder / f"{name}.json"
        words = [*flags, "--optimizer=momentum", "--profile", f"--result_file={record}"]
        outcome = self.run_cnnbench(name, words, shown)
        return outcome, json.loads(record.read_text())["images_per_sec"] if record.exists() else None

    def time_pytorch(self, name: str, flags: list[str]) -> tuple[Outcome, float | None]:
        outcome = self.logbook.run(
            name, peer_command(flags), self.seconds_for_a_step(), variables=peer_variables(flags)
        )
        results = [json.loads(line) for line in outcome.lines if line.startswith('{"images_per_sec"')]
        return outcome, results[0]["images_per_sec"] if results else None

    def time(self, race: Race, contender: str, shown: bool = False) -> None:
        name = f"{race.device}-{race.precision}-{race.model}-{race.batch}-{contender.replace(' ', '_')}"
        flags = race.flags() + {LIBRARY: ["--kernels=library"], COMPILED: ["--compile"]}.get(contender, [])
        if race.device == "cpu":
            flags.append(f"--num_intra_threads={self.options.threads}")
        is_ours = contender in (OURS, LIBRARY)
        outcome, rate = self.time_cnnbench(name, flags, shown) if is_ours else self.time_pytorch(name, flags)
        rates = self.rates.setdefault(race, {})
        if rate:
            rates[contender] = rate
        self.report(f"{race.model} on the {race.device.upper()}, {contender}", outcome, f"{rate or 0:.1f} images/s")

    def table(self) -> str:
        contenders = (OURS, LIBRARY, EAGER, COMPILED)
        lines = ["\nImages/s with momentum, on synthetic data"]
        lines.append(
            f"{'Model':16}{'Batch':>6}  {'Device':10}{''.join(f'{c:>18}' for c in contenders)}  Ratio to the better"
        )
        for race, rates in self.rates.items():
            cells = "".join(f"{rates[name]:>18.1f}" if name in rates else f"{'-':>18}" for name in contenders)
            ratio = "-"
            if OURS in rates and EAGER in rates:
                ratio = f"{rates[OURS] / max(rates[EAGER], rates.get(COMPILED, 0)):.2f}"
                ratio += "" if COMPILED in rates else " (to eager)"
            lines.append(f"{race.model:16}{race.batch:>6}  {f'{race.device} {race.precision}':10}{cells}  {ratio}")
        return "\n".join(lines)


def qualify(host: Qualification) -> None:
    options = host.options
    first, *others = (
        Race(options.device, options.precision, model, batch, 10, options.steps) for model, batch in options.models
    )
    host.describe_device()
    host.time(first, OURS, shown=True)
    host.time(first, EAGER)
    host.check(first.model)
    host.time(first, COMPILED)
    if options.device != "cpu":
        for contender in (OURS, EAGER):
            host.time(Race("cpu", "fp32", first.model, 32, warmup_steps=2, steps=6), contender)
    host.time(first, LIBRARY)
    for race in others:
        host.time(race, OURS)
        host.time(race, EAGER)
    host.check(None)
    for race in others:  # torch.compile takes minutes.
        host.time(race, COMPILED)
    if OURS not in host.rates[first]:
        host.status = host.status or 1


def wheel_folder() -> str:
    wheels = importlib.util.find_spec("nvidia")
    places = (wheels and wheels.submodule_search_locations) or []
    return next((place for place in places if Path(place, "cudnn").is_dir()), "")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cnnbench", default=str(Path(__file__).resolve().parents[1] / "bin/cnnbench"))
    parser.add_argument("--out", type=Path, help=f"a folder for {ARCHIVE}, with all records, logs and tuner choices")
    parser.add_argument("--device", choices=["gpu", "cpu"], default="gpu")
    parser.add_argument("--nvidia_libraries", default=wheel_folder(), help="passed on to cnnbench")
    parser.add_argument("--models", type=models_and_batches, default=MODELS, help="default: %(default)s")
    parser.add_argument("--precision", choices=["fp32", "tf32", "bf16", "fp16"], default="fp16")
    parser.add_argument("--steps", type=positive, default=50, help="timed steps in each run")
    parser.add_argument(
        "--threads", type=positive, default=len(os.sched_getaffinity(0)), help="on the CPU; default: all"
    )
    parser.add_argument("--seconds", type=positive, default=570, help="time limit for the whole run")
    parser.add_argument("--no_check", action="store_true")
    options = parser.parse_args()
    if options.out:
        if (options.out / ARCHIVE).exists():
            parser.error(f"{options.out / ARCHIVE} is there already. Move it, or give another --out.")
        try:
            options.out.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            parser.error(f"--out: {error}")
    return options


def main() -> int:
    options = parse_options()
    for request in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(request, lambda number, _: sys.exit(128 + number))
    os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    with open_logbook(options.out) as logbook:
        if options.out:
            os.environ["CNNBENCH_CACHE_DIR"] = str(logbook.folder / "cache")
        host = Qualification(options, logbook)
        try:
            qualify(host)
        finally:
            logbook.say(host.table())
    return host.status


if __name__ == "__main__":
    sys.exit(main())
