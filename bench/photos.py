"""Writes TFRecords of generated JPEGs that cost as much to decode as ImageNet's: about 500x375 and 110 KB."""

import io
import struct
from pathlib import Path

import google_crc32c
import numpy as np
from PIL import Image

SHARDS = 4
PICTURES_PER_SHARD = 64


def photo(seed: int) -> bytes:
    """Smooth patches of colour under grain. The grain sets the size of the file."""
    random = np.random.default_rng(seed)
    width, height = (375, 500) if seed % 4 == 0 else (500, 375)
    patches = Image.fromarray(random.integers(0, 256, (12, 16, 3), np.uint8))
    pixels = np.asarray(patches.resize((width, height), Image.Resampling.BICUBIC)) + random.normal(
        0, 11, (height, width, 1)
    )
    file = io.BytesIO()
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=94)
    return file.getvalue()


def varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def field(number: int, content: bytes) -> bytes:
    return varint(number << 3 | 2) + varint(len(content)) + content


def tf_example(picture: bytes, label: int) -> bytes:
    features = {b"image/encoded": field(1, field(1, picture)), b"image/class/label": field(3, field(1, varint(label)))}
    return field(1, b"".join(field(1, field(1, key) + field(2, value)) for key, value in features.items()))


def with_checksum(content: bytes) -> bytes:
    crc = google_crc32c.value(content)
    return content + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def write_shards(folder: Path) -> float:
    """Returns the mean size of a picture in bytes."""
    sizes = []
    for shard in range(SHARDS):
        with (folder / f"train-{shard:05}-of-{SHARDS:05}").open("wb") as file:
            for seed in range(shard * PICTURES_PER_SHARD, (shard + 1) * PICTURES_PER_SHARD):
                picture = photo(seed)
                sizes.append(len(picture))
                payload = tf_example(picture, label=1 + seed % 1000)
                file.write(with_checksum(struct.pack("<Q", len(payload))) + with_checksum(payload))
    return sum(sizes) / len(sizes)
