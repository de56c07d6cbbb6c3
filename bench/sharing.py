"""Runs a small model alone and then twice at once on the same cores, as an evaluator does beside training.

Each of the two should keep about half of the lone rate. Run nothing else meanwhile.
"""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor

from runs import RunFailed, positive, run_cnnbench

FLAGS = ["--device=cpu", "--model=resnet20", "--data_name=cifar10", "--batch_size=16", "--num_batches=200"]
LEAST_SHARE = 0.4


def main() -> None:
    parser = argparse.ArgumentParser("./dev sharing", description=__doc__)
    parser.add_argument("--cnnbench", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--tries", type=positive, default=10)
    options = parser.parse_args()

    def rate(_: int = 0) -> float:
        return run_cnnbench(options.cnnbench, FLAGS).images_per_sec

    rate()  # It tunes.
    shares = []
    for number in range(options.tries):
        alone = rate()
        with ThreadPoolExecutor(2) as pool:
            first, second = pool.map(rate, range(2))
        shares.append(min(first, second) / alone)
        print(
            f"try {number + 1}: alone {alone:.0f}, together {first:.0f} and {second:.0f}: {shares[-1]:.2f}", flush=True
        )
    print(f"The slower run keeps {min(shares):.2f} to {max(shares):.2f} of the lone rate.")
    if min(shares) < LEAST_SHARE:
        raise RunFailed(f"FAILED: that is less than {LEAST_SHARE}.")


if __name__ == "__main__":
    try:
        main()
    except RunFailed as failure:
        sys.exit(str(failure))
