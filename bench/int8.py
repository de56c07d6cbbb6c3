"""Compares the accuracy of `cnnbench quantize` with NNCF's, on models that it first fine-tunes on CIFAR-10.

It also times our int8 file in OpenVINO and ONNX Runtime against their own. It needs huggingface.co.
"""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from compare import race, ratios, spread
from finetuning import link_pictures
from peer_quantizers import QUANTIZERS
from peer_runtimes import load_in_openvino
from PIL import Image
from runs import Result, RunFailed, cnnbench_record, output_of, positive, run_runtime

WEIGHTS = ["resnet50.a1_in1k", "efficientnet_b0.ra_in1k", "mobilenetv3_large_100.ra_in1k"]
CALIBRATION_PICTURES = 300
THREADS = len(os.sched_getaffinity(0))


def picture_reader(file: Path) -> Callable[[Path], Any]:
    """The result prepares a square picture as the file's metadata says, and gives a batch of one."""
    recipe = json.loads({entry.key: entry.value for entry in onnx.load(file).metadata_props}["preprocessing"])
    resized, side = recipe["resize_shorter_side"], recipe["center_crop"]
    method = Image.Resampling[recipe["resize_method"].removeprefix("pillow_").upper()]
    first = round((resized - side) / 2)

    def read(path: Path) -> Any:
        pixels = np.asarray(Image.open(path).convert("RGB").resize((resized, resized), method))
        levels = (pixels[first : first + side, first : first + side] - np.array(recipe["mean"])) / recipe["std"]
        return np.ascontiguousarray(levels.transpose(2, 0, 1)[None], np.float32)

    return read


def our_percent(program: str, file: Path, test: Path) -> float:
    record = cnnbench_record(program, ["--eval", f"--model={file}", f"--data_dir={test}", "--device=cpu"])
    return 100 * float(record["evaluations"][0]["top_1"])


def openvino_percent(file: Path, test: Path, read: Callable[[Path], Any]) -> float:
    _, infer = load_in_openvino(str(file), THREADS, 1)
    classes = sorted(test.glob("*/"))
    hits = [infer(read(path))[0].argmax() == label for label, own in enumerate(classes) for path in own.iterdir()]
    return 100 * float(np.mean(hits))


def time_in_runtimes(ours: Path, theirs: dict[str, Path]) -> None:
    flags = [f"--num_intra_threads={THREADS}", "--batch_size=1", "--num_warmup_batches=20", "--num_batches=100"]
    for runtime, own in theirs.items():
        contenders: dict[str, Callable[[], Result]] = {
            name: partial(run_runtime, runtime, str(file), flags) for name, file in (("ours", ours), ("its own", own))
        }
        print(f"  {runtime} runs our file at {spread(ratios(race(contenders, 3), 'ours', 'its own'))} of its own.")


def compare(options: argparse.Namespace, weights: str, root: Path) -> None:
    floats, int8, train, test = root / "fp32.onnx", root / "int8.onnx", root / "train", options.cifar / "test"
    data, run = f"--data_dir={train}", f"--train_dir={root / weights}"
    recipe = [f"--init_weights=hf://timm/{weights}", f"--image_size={options.image_size}", "--device=cpu"]
    output_of([options.cnnbench, "finetune", data, run, *recipe, f"--num_epochs={options.epochs}"])
    output_of([options.cnnbench, "export", run, f"--out={floats}"])
    print(output_of([options.cnnbench, "quantize", data, run, f"--out={int8}"]).split("Wrote")[0], flush=True)

    read, pictures = picture_reader(floats), sorted(train.glob("*/*"))
    batches = [read(pictures[i * len(pictures) // CALIBRATION_PICTURES]) for i in range(CALIBRATION_PICTURES)]
    theirs = {"OpenVINO": QUANTIZERS["OpenVINO"](floats, batches)}
    theirs["ONNX Runtime"] = QUANTIZERS["ONNX Runtime"](floats, batches[:: CALIBRATION_PICTURES // 10])
    before, after = (our_percent(options.cnnbench, file, test) for file in (floats, int8))
    nncf = openvino_percent(theirs["OpenVINO"], test, read)
    print(f"{weights}: fp32 {before:.2f}%, cnnbench {after - before:+.2f}, NNCF {nncf - before:+.2f}", flush=True)
    time_in_runtimes(int8, theirs)


def main() -> None:
    parser = argparse.ArgumentParser("./dev int8", description=__doc__)
    parser.add_argument("--cnnbench", required=True, help=argparse.SUPPRESS)
    parser.add_argument("cifar", type=Path, help="a folder with train/ and test/, and class folders in each")
    parser.add_argument("--weights", nargs="+", default=WEIGHTS, help="timm's")
    parser.add_argument("--pictures", type=positive, default=200, help="for training, in each class")
    parser.add_argument("--epochs", type=positive, default=2)
    parser.add_argument("--image_size", type=positive, default=96)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        classes = [path.name for path in (options.cifar / "train").glob("*/")]
        link_pictures(options.cifar, Path(root), classes, {"train": options.pictures})
        for weights in options.weights:
            compare(options, weights, Path(root))


if __name__ == "__main__":
    try:
        main()
    except RunFailed as failure:
        sys.exit(str(failure))
