"""Runs cnnbench and tuned PyTorch in turns on this machine, and prints their rates, ratios and peak memory.

Shared machines drift, so only ratios within a round count. Run nothing else meanwhile.
"""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import photos
from runs import Result, RunFailed, cnnbench_record, positive, run_cnnbench, run_peer

PEER = "PyTorch"
SYNTHETIC = "cnnbench"
REAL = "cnnbench, real data"


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):.2f} ({min(values):.2f} to {max(values):.2f})"


def race(contenders: dict[str, Callable[[], Result]], rounds: int) -> None:
    results: dict[str, list[Result]] = {name: [] for name in contenders}
    for number in range(rounds):
        for name in list(contenders)[:: 1 if number % 2 == 0 else -1]:  # Both orders, so that a drift favours nobody.
            results[name].append(contenders[name]())
        rates = "; ".join(f"{name} {runs[-1].images_per_sec:.2f}" for name, runs in results.items())
        print(f"  round {number + 1}: {rates}", flush=True)

    print(f"  {'':30}{'median (range)':26}peak memory")
    for name, runs in results.items():
        worst = max(runs, key=lambda run: run.peak_bytes)
        plan = f", {worst.peak_bytes / worst.planned_bytes:.2f}x the plan" if worst.planned_bytes else ""
        rates = spread([run.images_per_sec for run in runs])
        print(f"  {name + ', images/s':30}{rates:26}{worst.peak_bytes / 2**20:.0f} MiB{plan}")
    for title, name, baseline in (("cnnbench / PyTorch", SYNTHETIC, PEER), ("real / synthetic", REAL, SYNTHETIC)):
        if name in results:
            pairs = zip(results[name], results[baseline], strict=True)
            print(f"  {title:30}{spread([run.images_per_sec / base.images_per_sec for run, base in pairs])}")


def compare(options: argparse.Namespace, precision: str, threads: int, data_dir: str | None) -> None:
    print(f"\n{options.model}, batch {options.batch_size}, momentum, {precision}, {options.steps} timed steps a run")
    flags = [
        "--device=cpu",
        f"--model={options.model}",
        f"--batch_size={options.batch_size}",
        f"--precision={precision}",
        "--num_warmup_batches=2",
        f"--num_batches={options.steps}",
        f"--num_intra_threads={threads}",
    ]
    contenders: dict[str, Callable[[], Result]] = {
        PEER: lambda: run_peer(flags),
        SYNTHETIC: lambda: run_cnnbench(options.cnnbench, flags),
    }
    if data_dir:
        contenders[REAL] = lambda: run_cnnbench(options.cnnbench, [*flags, f"--data_dir={data_dir}"])
    race(contenders, options.rounds)


def main() -> None:
    parser = argparse.ArgumentParser("./dev bench", description=__doc__)
    parser.add_argument("--cnnbench", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--model", default="resnet50_v1.5")
    parser.add_argument("--batch_size", type=positive, default=32)
    parser.add_argument("--precision", choices=["fp32", "bf16"], help="default: fp32, and bf16 if the CPU has it")
    parser.add_argument("--rounds", type=positive, default=3)
    parser.add_argument("--steps", type=positive, default=4, help="timed steps in each run")
    parser.add_argument("--synthetic_only", action="store_true", help="leave out the runs on generated JPEGs")
    options = parser.parse_args()

    system = cnnbench_record(options.cnnbench, ["--device=cpu", "--precision=bf16", "--num_batches=1"])["system"]
    print(f"{system['cpu']}, {system['instruction_set']}, {system['threads']} threads")
    precisions = [options.precision] if options.precision else ["fp32", "bf16"][: 1 + system["native_precision"]]
    with tempfile.TemporaryDirectory() as folder:
        if not options.synthetic_only:
            print(f"Real data: generated JPEGs of {photos.write_shards(Path(folder)) / 1000:.0f} KB on average")
        for precision in precisions:
            compare(options, precision, system["threads"], None if options.synthetic_only else folder)


if __name__ == "__main__":
    try:
        main()
    except RunFailed as failure:
        sys.exit(str(failure))
