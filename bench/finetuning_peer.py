"""A linear probe or a plain fine-tuning in PyTorch, from timm's weights. Prints the test accuracy as JSON.

The folder has the class folders of train/ and test/. PyTorch is tuned as in peer.py.
"""

import argparse
import json
from collections.abc import Callable
from pathlib import Path

import timm
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader
from torchvision import transforms
from torchvision.datasets import ImageFolder

BATCH = 32


def evaluation_transform(model: nn.Module, side: int | None = None) -> Callable[..., Tensor]:
    settings = timm.data.resolve_data_config({"img_size": side}, model=model)
    transform: Callable[..., Tensor] = timm.data.create_transform(**settings)
    return transform


def outputs_and_labels(model: nn.Module, pictures: ImageFolder) -> tuple[Tensor, Tensor]:
    model.eval()
    with torch.no_grad():
        outputs = [model(images.to(memory_format=torch.channels_last)) for images, _ in DataLoader(pictures, BATCH)]
    return torch.cat(outputs), torch.tensor(pictures.targets)


def probe(name: str, folder: Path) -> tuple[Tensor, Tensor]:
    """Logistic regression on standardised features, fitted by L-BFGS with 0.01 times the squared weights."""
    model = timm.create_model(name, pretrained=True, num_classes=0).to(memory_format=torch.channels_last)
    (features, labels), (test_features, test_labels) = (
        outputs_and_labels(model, ImageFolder(folder / split, evaluation_transform(model)))
        for split in ("train", "test")
    )
    mean, deviation = features.mean(0), features.std(0) + 1e-6
    layer = nn.Linear(features.shape[1], int(labels.max()) + 1)
    optimizer = torch.optim.LBFGS(layer.parameters(), max_iter=500, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        value = cross_entropy(layer((features - mean) / deviation), labels) + 0.01 * layer.weight.square().sum()
        value.backward()
        return value

    optimizer.step(loss)
    return layer((test_features - mean) / deviation), test_labels


def finetune(name: str, folder: Path) -> tuple[Tensor, Tensor]:
    """12 epochs at 128 pixels, with AdamW, a one-cycle rate, crops of 0.6 to 1 and TrivialAugment."""
    side, epochs = 128, 12
    pictures = ImageFolder(folder / "train")
    model = timm.create_model(name, pretrained=True, num_classes=len(pictures.classes))
    model.to(memory_format=torch.channels_last)
    pictures.transform = transforms.Compose(
        [
            transforms.RandomResizedCrop(side, (0.6, 1), interpolation=transforms.InterpolationMode.BICUBIC),
            transforms.RandomHorizontalFlip(),
            transforms.TrivialAugmentWide(),
            transforms.ToTensor(),
            transforms.Normalize(model.pretrained_cfg["mean"], model.pretrained_cfg["std"]),
        ]
    )
    batches = DataLoader(pictures, BATCH, shuffle=True, drop_last=True)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-3, epochs * len(batches))
    for _ in range(epochs):
        for images, labels in batches:
            optimizer.zero_grad()
            cross_entropy(model(images.to(memory_format=torch.channels_last)), labels).backward()
            optimizer.step()
            schedule.step()
    return outputs_and_labels(model, ImageFolder(folder / "test", evaluation_transform(model, side)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method", choices=["probe", "finetune"])
    parser.add_argument("weights")
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    torch.manual_seed(0)
    logits, labels = (probe if options.method == "probe" else finetune)(options.weights, options.folder)
    print(json.dumps((logits.argmax(1) == labels).float().mean().item()))


if __name__ == "__main__":
    main()
