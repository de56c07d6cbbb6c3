"""Writes generated JPEGs that cost as much to decode as ImageNet's: about 500x375 and 110 KB."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from runs import output_of

PICTURES = 512
CLASSES = 8


@dataclass
class Photos:
    class_folders: Path
    records: Path
    mean_bytes: float


def photo(seed: int) -> bytes:
    """Smooth patches of colour under grain. The grain sets the size of the file."""
    random = np.random.default_rng(seed)
    width, height = (375, 500) if seed % 4 == 0 else (500, 375)
    patches = Image.fromarray(random.integers(0, 256, (12, 16, 3), np.uint8))
    pixels = np.asarray(patches.resize((width, height), Image.Resampling.BICUBIC)) + random.normal(
        0, 12, (height, width, 1)
    )
    file = io.BytesIO()
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=94)
    return file.getvalue()


def write_photos(cnnbench: str, folder: Path) -> Photos:
    class_folders, records = folder / "classes", folder / "records"
    total = 0
    for seed in range(PICTURES):
        path = class_folders / str(seed % CLASSES) / f"{seed}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        total += path.write_bytes(photo(seed))
    output_of([cnnbench, "data", "convert", str(class_folders), str(records)])
    return Photos(class_folders, records, total / PICTURES)
