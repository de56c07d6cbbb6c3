"""Compares `cnnbench finetune` with PyTorch on parts of CIFAR-10. It needs huggingface.co. Run nothing else meanwhile.

few:  5 classes with 60 pictures each, against a linear probe on the same weights.
many: 10 classes with 500 pictures each, against a plain fine-tuning of ResNet-18.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from runs import RunFailed, cnnbench_record, output_of, peer_command, peer_variables, positive

RESNET = "resnet18.a1_in1k"
CLASS_SETS = ["airplane,automobile,bird,cat,deer", "dog,frog,horse,ship,truck", "automobile,cat,dog,horse,truck"]


def link_pictures(cifar: Path, folder: Path, classes: list[str], counts: dict[str, int]) -> None:
    for split, count in counts.items():
        for name in classes:
            pictures = sorted((cifar / split / name).glob("*"))[:count]
            if len(pictures) < count:
                raise RunFailed(f"{cifar / split / name} must have at least {count} pictures.")
            (folder / split / name).mkdir(parents=True)
            for picture in pictures:
                (folder / split / name / picture.name).symlink_to(picture.resolve())


def ours(program: str, weights: str, folder: Path) -> float:
    """The test pictures are in no folder that finetune is given."""
    train_dir = f"--train_dir={folder / weights}"
    flags = [f"--data_dir={folder / 'train'}", train_dir, f"--init_weights=hf://timm/{weights}", "--device=cpu"]
    output_of([program, "finetune", *flags])
    record = cnnbench_record(program, ["--eval", f"--data_dir={folder / 'test'}", train_dir, "--device=cpu"])
    (evaluation,) = record["evaluations"]
    if evaluation["examples"] != len(list(folder.glob("test/*/*"))):
        raise RunFailed(f"cnnbench scored only {evaluation['examples']} of the test pictures.")
    return float(evaluation["top_1"])


def peer(method: str, weights: str, folder: Path) -> float:
    command = peer_command([method, weights, str(folder)], "finetuning_peer.py")
    return float(json.loads(output_of(command, os.environ | peer_variables(["--device=cpu"]))))


def percent_and_seconds(
    run: Callable[[str, str, Path], float], how: str, weights: str, at: Path
) -> tuple[float, float]:
    start = time.monotonic()
    return 100 * run(how, weights, at), time.monotonic() - start


def compare_with_probes(options: argparse.Namespace, root: Path) -> None:
    print("| Classes | Weights | Probe | finetune | Gain | Seconds |\n|---|---|---|---|---|---|", flush=True)
    gains = []
    for number, classes in enumerate(options.classes):
        folder = root / str(number)
        link_pictures(options.cifar, folder, classes.split(","), {"train": options.pictures or 60, "test": 100})
        for weights in options.weights:
            probe = 100 * peer("probe", weights, folder)
            score, seconds = percent_and_seconds(ours, options.cnnbench, weights, folder)
            gains.append(score - probe)
            print(
                f"| {classes} | {weights} | {probe:.1f} | {score:.1f} | {gains[-1]:+.1f} | {seconds:.0f} |", flush=True
            )
    print(f"\nThe mean gain is {statistics.mean(gains):+.1f} points, and the least {min(gains):+.1f}.")


def compare_with_finetuning(options: argparse.Namespace, root: Path) -> None:
    classes = [path.name for path in (options.cifar / "train").glob("*/")]
    link_pictures(options.cifar, root, classes, {"train": options.pictures or 500, "test": 500})
    score, seconds = percent_and_seconds(ours, options.cnnbench, RESNET, root)
    print(f"finetune: {score:.1f}% in {seconds:.0f} s", flush=True)
    peers_score, peers_seconds = percent_and_seconds(peer, "finetune", RESNET, root)
    print(f"PyTorch:  {peers_score:.1f}% in {peers_seconds:.0f} s")
    print(f"That is {score - peers_score:+.1f} points in {seconds / peers_seconds:.2f} of the time.")


def main() -> None:
    parser = argparse.ArgumentParser("./dev finetuning", None, __doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cnnbench", required=True, help=argparse.SUPPRESS)
    parser.add_argument("case", choices=["few", "many"])
    parser.add_argument("cifar", type=Path, help="a folder with train/ and test/, and class folders in each")
    parser.add_argument("--pictures", type=positive, help="for training, in each class")
    parser.add_argument("--classes", nargs="+", default=CLASS_SETS, help="for few: lists such as cat,dog,frog")
    parser.add_argument("--weights", nargs="+", default=[RESNET, "efficientnet_b0.ra_in1k"], help="for few: timm's")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        (compare_with_probes if options.case == "few" else compare_with_finetuning)(options, Path(root))


if __name__ == "__main__":
    try:
        main()
    except RunFailed as failure:
        sys.exit(str(failure))
