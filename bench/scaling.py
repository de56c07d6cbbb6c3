"""Compares one process on all cores with two replicas on half of them each, in every mode and at one global batch.

Shared machines drift, so only ratios within a round count. Run nothing else meanwhile.
"""

import argparse
import statistics
import sys

from jobs import Host, cluster_commands, record_of
from runs import RunFailed, positive

ALONE = "one process"


def main() -> None:
    parser = argparse.ArgumentParser("./dev scaling", description=__doc__)
    parser.add_argument("--cnnbench", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--model", default="resnet50")
    parser.add_argument("--batch_size", type=positive, default=16, help="of each of the two")
    parser.add_argument("--rounds", type=positive, default=3)
    parser.add_argument("--steps", type=positive, default=3)
    parser.add_argument("--port", type=positive, default=23450, help="the first of three on loopback")
    options = parser.parse_args()

    program = options.cnnbench
    common = ["--device=cpu", "--optimizer=momentum", f"--model={options.model}", "--num_warmup_batches=1"]
    common.append(f"--num_batches={options.steps}")
    half = [*common, f"--batch_size={options.batch_size}"]
    server, *workers = (Host(f"127.0.0.1:{options.port + i}") for i in range(3))
    jobs = {
        ALONE: [[program, *common, f"--batch_size={2 * options.batch_size}"]],
        "horovod": [[program, "launch", "-np", "2", *half]],
        "parameter_server": cluster_commands(program, half, workers, [server]),
        "replicated": [[program, *half, "--num_gpus=2", "--variable_update=replicated"]],
    }
    rates: dict[str, list[float]] = {name: [] for name in jobs}
    for number in range(options.rounds):
        for name in list(jobs)[:: 1 if number % 2 == 0 else -1]:
            rates[name].append(record_of(jobs[name])["images_per_sec"])
        print(f"round {number + 1}: " + "; ".join(f"{name} {runs[-1]:.2f}" for name, runs in rates.items()), flush=True)
    alone = rates.pop(ALONE)
    for name, runs in rates.items():
        ratios = [rate / base for rate, base in zip(runs, alone, strict=True)]
        print(f"{name:18}{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f}) of {ALONE}")


if __name__ == "__main__":
    try:
        main()
    except RunFailed as failure:
        sys.exit(str(failure))
