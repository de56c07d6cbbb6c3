"""Times PyTorch's DataLoader on class folders, with no model behind it. Prints its result as JSON.

It has ImageNet's usual random crop and mirroring, and a worker on each core. Like timm's loader, it delivers bytes and
leaves normalising to the device.
"""

import argparse
import itertools
import json
import time

import torch
from peer import MODELS
from runs import peak_resident_bytes
from torchvision import datasets, transforms


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data_dir", required=True)
    for name in ("batch_size", "num_warmup_batches", "num_batches", "num_intra_threads"):
        parser.add_argument(f"--{name}", type=int, required=True)
    flags, _ = parser.parse_known_args()

    torch.set_num_threads(1)
    side, _ = MODELS["trivial"]
    augment = transforms.Compose(
        [
            transforms.RandomResizedCrop(side),
            transforms.RandomHorizontalFlip(),
            transforms.PILToTensor(),
        ]
    )
    pictures = datasets.ImageFolder(flags.data_dir, augment)
    # The shuffled epochs form one endless stream, so that the workers never restart.
    order = torch.utils.data.RandomSampler(pictures, num_samples=1 << 40)
    batches = iter(
        torch.utils.data.DataLoader(pictures, flags.batch_size, sampler=order, num_workers=flags.num_intra_threads)
    )

    def seconds_for(steps: int) -> float:
        start = time.perf_counter()
        for _ in itertools.islice(batches, steps):
            pass
        return time.perf_counter() - start

    seconds_for(flags.num_warmup_batches)
    rate = flags.num_batches * flags.batch_size / seconds_for(flags.num_batches)
    print(json.dumps({"images_per_sec": rate, "peak_bytes": peak_resident_bytes()}))


if __name__ == "__main__":
    main()
