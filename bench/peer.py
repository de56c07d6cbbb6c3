"""One timed PyTorch run on cnnbench's geometry. Prints its result as JSON.

PyTorch is tuned: channels-last, fused SGD and autocast for 16 bits, with no loss scaling to pay for.
On a GPU, cuDNN's engines are timed and --compile replays CUDA graphs; on a CPU, runs.py preloads tcmalloc.
"""

import argparse
import json
import time
from collections.abc import Callable

import torch
import torchvision
from runs import peak_resident_bytes
from torch import nn

CLASSES = 1001


def resnet_v1(network: nn.Module) -> nn.Module:
    """torchvision's ResNets are v1.5. Version 1 has the stride in a block's first convolution."""
    for block in network.modules():
        if isinstance(block, torchvision.models.resnet.Bottleneck):
            block.conv1.stride, block.conv2.stride = block.conv2.stride, (1, 1)
    return network


def unpooled(network: nn.Module) -> nn.Module:
    """Without the pooling before the dense layers, which does nothing at this size of picture."""
    network.avgpool = nn.Identity()
    return network


def alexnet() -> nn.Module:
    """torchvision's has a padded first layer, and a narrower fourth."""
    network = unpooled(torchvision.models.alexnet(num_classes=CLASSES))
    network.features[0].padding = (0, 0)
    network.features[8] = nn.Conv2d(384, 384, 3, padding=1)
    network.features[10] = nn.Conv2d(384, 256, 3, padding=1)
    return network


def inception3() -> nn.Module:
    return torchvision.models.inception_v3(num_classes=CLASSES, aux_logits=False, dropout=0, init_weights=False)


def trivial() -> nn.Module:
    layers = [nn.Linear(227 * 227 * 3, 1), nn.ReLU(), nn.Linear(1, 4096), nn.ReLU(), nn.Linear(4096, CLASSES)]
    return nn.Sequential(nn.Flatten(), *layers)


# By name: the side of the pictures, and the network. All other models are timm's.
MODELS: dict[str, tuple[int, Callable[[], nn.Module]]] = {
    "alexnet": (227, alexnet),
    "inception3": (299, inception3),
    "mobilenet": (224, lambda: torchvision.models.mobilenet_v2(num_classes=CLASSES)),
    "resnet50": (224, lambda: resnet_v1(torchvision.models.resnet50(num_classes=CLASSES))),
    "resnet50_v1.5": (224, lambda: torchvision.models.resnet50(num_classes=CLASSES)),
    "resnet101": (224, lambda: resnet_v1(torchvision.models.resnet101(num_classes=CLASSES))),
    "resnet152": (224, lambda: resnet_v1(torchvision.models.resnet152(num_classes=CLASSES))),
    "trivial": (227, trivial),
    "vgg16": (224, lambda: unpooled(torchvision.models.vgg16(num_classes=CLASSES))),
}
HALF_TYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}


def build(name: str, side: int | None) -> tuple[int, nn.Module]:
    if name in MODELS:
        return side or MODELS[name][0], MODELS[name][1]()
    import timm  # A host that runs only the models above need not have it.

    sized = {"img_size": side} if side and name.startswith("vit") else {}
    network = timm.create_model(name.removesuffix("_torch"), **sized)
    return side or network.pretrained_cfg["input_size"][-1], network


def export(flags: argparse.Namespace) -> None:
    """The batch size is fixed, which lets a runtime plan for it."""
    side, network = build(flags.model, flags.image_size)
    with torch.no_grad():  # Equal starting values would let the exporter merge or drop layers.
        for parameter in network.parameters():
            parameter += 0.01 * torch.randn_like(parameter)
    images = torch.randn(flags.batch_size, 3, side, side)
    torch.onnx.export(network.eval(), (images,), flags.export, input_names=["images"], opset_version=20, dynamo=False)


def make_step(flags: argparse.Namespace, device: str) -> Callable[[], None]:
    side, network = build(flags.model, flags.image_size)
    network = network.to(device, memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(network.parameters(), 1e-4, momentum=0.9, nesterov=True, weight_decay=4e-5, fused=True)
    images = torch.randn(flags.batch_size, 3, side, side, device=device).contiguous(memory_format=torch.channels_last)
    forward = torch.compile(network, mode="reduce-overhead" if device == "cuda" else None) if flags.compile else network
    autocast = torch.autocast(device, HALF_TYPES.get(flags.precision), enabled=flags.precision in HALF_TYPES)

    def train() -> None:
        optimizer.zero_grad()
        labels = torch.randint(CLASSES - 1, (flags.batch_size,), device=device)
        with autocast:
            loss = nn.functional.cross_entropy(forward(images), labels)
        loss.backward()
        optimizer.step()

    def infer() -> None:
        with torch.inference_mode(), autocast:
            forward(images)

    network.train(not flags.forward_only)
    return infer if flags.forward_only else train


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True)
    parser.add_argument("--image_size", type=int)
    parser.add_argument("--device", choices=["cpu", "gpu"], required=True)
    parser.add_argument("--precision", choices=["fp32", "tf32", *HALF_TYPES], required=True)
    for name in ("batch_size", "num_warmup_batches", "num_batches"):
        parser.add_argument(f"--{name}", type=int, required=True)
    parser.add_argument("--num_intra_threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--forward_only", action="store_true")
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--export", help="write the model to this ONNX file, and run nothing")
    flags = parser.parse_args()
    if flags.export:
        return export(flags)

    on_gpu = flags.device == "gpu"
    torch.manual_seed(1)
    torch.set_flush_denormal(True)
    torch.set_num_threads(flags.num_intra_threads)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = on_gpu and flags.precision != "fp32"
    step = make_step(flags, "cuda" if on_gpu else "cpu")

    def seconds_for(steps: int) -> float:
        start = time.perf_counter()
        for _ in range(steps):
            step()
        if on_gpu:
            torch.cuda.synchronize()
        return time.perf_counter() - start

    seconds_for(flags.num_warmup_batches)
    rate = flags.num_batches * flags.batch_size / seconds_for(flags.num_batches)
    peak = torch.cuda.max_memory_allocated() if on_gpu else peak_resident_bytes()
    print(json.dumps({"images_per_sec": rate, "peak_bytes": peak}))


if __name__ == "__main__":
    main()
