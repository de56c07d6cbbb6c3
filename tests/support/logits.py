"""Gets logits out of cnnbench, to compare them with another program's."""

import os
import subprocess
from pathlib import Path

import numpy as np
import safetensors.numpy
from PIL import Image

FIXTURES = Path(__file__).parent.parent / "fixtures"


def cnnbench(*arguments):
    subprocess.run([os.environ["CNNBENCH"], *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)


def write_pictures(folder, height, width):
    """Four different crops of a fixture as PNGs in two classes. Returns them in the order that cnnbench reads them."""
    source = Image.open(FIXTURES / "images/baseline_444.JPEG")
    pictures = []
    for number in range(4):
        picture = source.crop((20 * number, 10 * number, 120 + 40 * number, 180)).rotate(90 * number)
        pictures.append(picture.resize((width, height)))
        path = folder / ("cat", "dog")[number // 2] / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        pictures[-1].save(path)
    return pictures


def our_logits(folder, *flags):
    file = folder / "logits.safetensors"
    cnnbench("--eval", "--batch_size=3", f"--eval_dir={folder / 'eval'}", f"--logits_file={file}", *flags)
    return safetensors.numpy.load_file(file)["logits"]


def assert_same_logits(ours, theirs, tolerance=1e-3):
    error = np.abs(ours - theirs).max()
    print(f"largest difference {error:.1e}, largest logit {np.abs(theirs).max():.1f}")
    assert np.abs(theirs[0] - theirs[1]).max() > 10 * tolerance, "the logits must depend on the picture"
    assert error < tolerance
