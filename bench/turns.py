"""Compares the training speed of two builds, on a machine that is too noisy for separate runs.

Both programs run at once, but each is paused while the other takes a short turn. So they meet the same noise, and the
ratio repeats to about 1%. Run nothing else meanwhile.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from runs import RunFailed, models_and_batches, output_of, positive

TURN_SECONDS = 0.15


def rates_in_turns(programs: list[str], flags: list[str], steps: int, folder: Path) -> list[float]:
    # A paused thread looks like one that waits for a core, which would otherwise shorten the spinning.
    variables = [
        os.environ | {"CNNBENCH_CACHE_DIR": str(folder / str(i)), "GOMP_SPINCOUNT": "300000"}
        for i in range(len(programs))
    ]
    for program, own in zip(programs, variables, strict=True):  # Each tunes alone.
        output = output_of([program, *flags, "--num_warmup_batches=0", "--num_batches=1"], own)
        print(*(f"  {program}: {line}\n" for line in output.splitlines() if line.startswith("Tuning:")), end="")
    records = [folder / f"{i}.json" for i in range(len(programs))]
    timed = [*flags, "--num_warmup_batches=1", f"--num_batches={steps}"]
    runs = [
        subprocess.Popen([program, *timed, f"--result_file={record}"], env=own, stdout=subprocess.DEVNULL)
        for program, record, own in zip(programs, records, variables, strict=True)
    ]
    try:
        while any(run.poll() is None for run in runs):
            for active in runs:
                for run in runs:
                    run.send_signal(signal.SIGCONT if run is active else signal.SIGSTOP)
                time.sleep(TURN_SECONDS)
    finally:
        for run in runs:
            run.kill()
    if any(run.returncode != 0 for run in runs):
        raise RunFailed("A run failed.")
    return [len(runs) * json.loads(record.read_text())["images_per_sec"] for record in records]


def main() -> None:
    parser = argparse.ArgumentParser("./dev turns", description=__doc__)
    parser.add_argument("--cnnbench", required=True, help=argparse.SUPPRESS)
    parser.add_argument("other_build", help="another cnnbench program, such as a release")
    parser.add_argument("--models", type=models_and_batches, default="resnet50_v1.5:32", help="as in ./dev bench")
    parser.add_argument("--steps", type=positive, default=5, help="together they should take at least 10 s")
    options = parser.parse_args()
    for model, batch in options.models:
        flags = ["--device=cpu", "--optimizer=momentum", f"--model={model}", f"--batch_size={batch}"]
        with tempfile.TemporaryDirectory() as folder:
            ours, other = rates_in_turns([options.cnnbench, options.other_build], flags, options.steps, Path(folder))
        print(f"{model}, {batch}: {ours:.2f} over {other:.2f} images/s is {ours / other:.3f}", flush=True)


if __name__ == "__main__":
    try:
        main()
    except RunFailed as failure:
        sys.exit(str(failure))
