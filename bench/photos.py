"""Writes generated JPEGs of mixed sizes, as class folders and in each container.

As in ImageNet, most are about 500x375 and 110 KB, some are smaller or larger, and a few are huge.
"""

import io
import tarfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from runs import output_of

PICTURES = 1000
CLASSES = 8
# The longer side of a picture, and the share of pictures that have it.
SIDES = {200: 0.06, 350: 0.14, 500: 0.70, 800: 0.06, 1024: 0.03, 1600: 0.01}
HUGE_SIDE = 5776  # 25 megapixels.
PICTURES_PER_HUGE = 500

Examples = list[tuple[bytes, int]]


@dataclass
class Photos:
    class_folders: Path
    records: Path
    webdataset: Path
    parquet: Path
    mean_bytes: float


def photo(seed: int) -> bytes:
    """Smooth patches of colour under grain. The grain sets the size of the file."""
    random = np.random.default_rng(seed)
    is_huge = seed % PICTURES_PER_HUGE == 1
    side = HUGE_SIDE if is_huge else int(random.choice(list(SIDES), p=list(SIDES.values())))
    width, height = (side * 3 // 4, side) if seed % 4 == 0 else (side, side * 3 // 4)
    patches = Image.fromarray(random.integers(0, 256, (12, 16, 3), np.uint8))
    grain = random.standard_normal((height, width, 1), np.float32) * 12
    pixels = np.asarray(patches.resize((width, height), Image.Resampling.BICUBIC)) + grain
    file = io.BytesIO()
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=94)
    return file.getvalue()


def write_class_folders(examples: Examples, folder: Path) -> None:
    for number, (picture, label) in enumerate(examples):
        (folder / str(label)).mkdir(exist_ok=True)
        (folder / str(label) / f"{number}.jpg").write_bytes(picture)


def write_webdataset(examples: Examples, folder: Path) -> None:
    with tarfile.open(folder / "train-0000.tar", "w") as shard:
        for number, (picture, label) in enumerate(examples):
            for field, content in ("cls", str(label).encode()), ("jpg", picture):
                member = tarfile.TarInfo(f"{number}.{field}")
                member.size = len(content)
                shard.addfile(member, io.BytesIO(content))


def write_parquet(examples: Examples, folder: Path) -> None:
    """As on the hub, the file has groups of 100 rows and Snappy compression."""
    import pyarrow.parquet  # qualify imports this file on hosts that have no pyarrow.

    rows = [{"image": {"bytes": picture, "path": ""}, "label": label} for picture, label in examples]
    file = folder / "train-00000-of-00001.parquet"
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), file, row_group_size=100, compression="snappy")


def write_photos(cnnbench: str, folder: Path) -> Photos:
    examples = [(photo(seed), seed % CLASSES) for seed in range(PICTURES)]
    mean_bytes = sum(len(picture) for picture, _ in examples) / PICTURES
    photos = Photos(folder / "classes", folder / "records", folder / "webdataset", folder / "parquet", mean_bytes)
    writers = {
        photos.class_folders: write_class_folders,
        photos.webdataset: write_webdataset,
        photos.parquet: write_parquet,
    }
    for place, write in writers.items():
        place.mkdir()
        write(examples, place)
    output_of([cnnbench, "data", "convert", str(photos.class_folders), str(photos.records)])
    return photos
