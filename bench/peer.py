"""One timed PyTorch training run on cnnbench's geometry. Prints its result as JSON.

This is PyTorch's fastest set-up on a CPU: eager, channels-last, fused SGD, autocast for bf16 and, when compare.py
starts it, tcmalloc.
"""

import argparse
import json
import re
import time
from collections.abc import Callable
from pathlib import Path

import torch
import torchvision
from torch import nn

CLASSES = 1001


def resnet_v1(network: nn.Module) -> nn.Module:
    """torchvision's ResNets are v1.5. Version 1 has the stride in a block's first convolution."""
    for block in network.modules():
        if isinstance(block, torchvision.models.resnet.Bottleneck):
            block.conv1.stride, block.conv2.stride = block.conv2.stride, (1, 1)
    return network


def trivial() -> nn.Module:
    layers = [nn.Linear(227 * 227 * 3, 1), nn.ReLU(), nn.Linear(1, 4096), nn.ReLU(), nn.Linear(4096, CLASSES)]
    return nn.Sequential(nn.Flatten(), *layers)


# By name: the side of the pictures, and the network.
MODELS: dict[str, tuple[int, Callable[[], nn.Module]]] = {
    "resnet50": (224, lambda: resnet_v1(torchvision.models.resnet50(num_classes=CLASSES))),
    "resnet50_v1.5": (224, lambda: torchvision.models.resnet50(num_classes=CLASSES)),
    "resnet101": (224, lambda: resnet_v1(torchvision.models.resnet101(num_classes=CLASSES))),
    "resnet152": (224, lambda: resnet_v1(torchvision.models.resnet152(num_classes=CLASSES))),
    "trivial": (227, trivial),
}


def peak_resident_bytes() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=MODELS, required=True)
    parser.add_argument("--precision", choices=["fp32", "bf16"], required=True)
    for name in ("batch_size", "num_warmup_batches", "num_batches", "num_intra_threads"):
        parser.add_argument(f"--{name}", type=int, required=True)
    flags = parser.parse_args()

    torch.manual_seed(1)
    torch.set_flush_denormal(True)
    torch.set_num_threads(flags.num_intra_threads)
    side, build = MODELS[flags.model]
    network = build().to(memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(network.parameters(), 1e-4, momentum=0.9, nesterov=True, weight_decay=4e-5, fused=True)
    images = torch.randn(flags.batch_size, 3, side, side).contiguous(memory_format=torch.channels_last)

    def step() -> None:
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=flags.precision == "bf16"):
            loss = nn.functional.cross_entropy(network(images), torch.randint(CLASSES - 1, (flags.batch_size,)))
        loss.backward()
        optimizer.step()

    for _ in range(flags.num_warmup_batches):
        step()
    start = time.perf_counter()
    for _ in range(flags.num_batches):
        step()
    rate = flags.num_batches * flags.batch_size / (time.perf_counter() - start)
    print(json.dumps({"images_per_sec": rate, "peak_bytes": peak_resident_bytes()}))


if __name__ == "__main__":
    main()
