"""Runs cnnbench and its peers in turns on this machine, and prints their rates, ratios and peak memory.

Training races tuned PyTorch. Inference races the faster of OpenVINO and ONNX Runtime, in fp32 and int8.

Shared machines drift, so only ratios within a round count. Run nothing else meanwhile.

With --plan=GPU, it counts the work of a step on that GPU instead. See ./dev --help.
"""

import argparse
import os
import statistics
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest.mock import patch

from photos import CLASSES, Photos, write_photos
from runs import (
    Result,
    RunFailed,
    cnnbench_record,
    models_and_batches,
    output_of,
    peer_command,
    positive,
    run_cnnbench,
    run_peer,
    run_runtime,
)

TABLES = {
    "classic": "resnet50_v1.5:32,vgg16:16,resnet152:16,inception3:16,alexnet:128",
    "modern": "mobilenet:32,mobilenetv3_large_100:32,efficientnet_b0:32,densenet121:16,resnext50_32x4d:16,"
    "convnext_tiny:16,vit_small_patch16_224:16",
}
CONVOLUTIONAL = ["resnet50_torch", "mobilenetv2_100", "efficientnet_b0"]
INFERENCE_TABLES = {
    precision: [(model, batch) for model in models for batch in (1, 32)]
    for precision, models in {
        "fp32": [*CONVOLUTIONAL, "convnext_tiny", "vit_small_patch16_224"],
        "int8": CONVOLUTIONAL,
    }.items()
}
PEERS = {"pytorch": "PyTorch", "runtimes": "the faster peer", "library": "--kernels=library"}
RUNTIMES = ["OpenVINO", "ONNX Runtime"]
OURS = "cnnbench"
REAL = "cnnbench, real data"
LOADER = "DataLoader"
BEFORE = "other build"

Results = dict[str, list[Result]]  # By contender, a result for each round.


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):.2f} ({min(values):.2f} to {max(values):.2f})"


def median_rate(runs: list[Result]) -> float:
    return statistics.median(run.images_per_sec for run in runs)


def ratios(results: Results, name: str, baseline: str) -> list[float]:
    return [
        run.images_per_sec / base.images_per_sec for run, base in zip(results[name], results[baseline], strict=True)
    ]


def race(contenders: dict[str, Callable[[], Result]], rounds: int) -> Results:
    results: Results = {name: [] for name in contenders}
    for number in range(rounds):
        for name in list(contenders)[:: 1 if number % 2 == 0 else -1]:  # Both orders, so that a drift favours nobody.
            results[name].append(contenders[name]())
        rates = "; ".join(f"{name} {runs[-1].images_per_sec:.2f}" for name, runs in results.items())
        print(f"  round {number + 1}: {rates}", flush=True)
    return results


def print_race(results: Results, peer: str) -> None:
    print(f"  {'':32}{'median (range)':28}peak memory")
    for name, runs in results.items():
        worst = max(runs, key=lambda run: run.peak_bytes)
        plan = f", {worst.peak_bytes / worst.planned_bytes:.2f}x the plan" if worst.planned_bytes else ""
        rates = spread([run.images_per_sec for run in runs])
        print(f"  {name + ', images/s':32}{rates:28}{worst.peak_bytes / 2**20:.0f} MiB{plan}")
    print(f"  {'cnnbench / ' + peer:32}{spread(ratios(results, OURS, peer))}")
    if BEFORE in results:
        print(f"  {'cnnbench / ' + BEFORE:32}{spread(ratios(results, OURS, BEFORE))}")
    if REAL in results:
        print(f"  {'real / synthetic':32}{spread(ratios(results, REAL, OURS))}")
    first, *later = (f"{run.first_step_seconds:.1f} s" for run in results[OURS])
    print(f"  {'first step ends after':32}{first} with tuning{''.join(f', {seconds}' for seconds in later)}")


def print_summary(races: dict[str, Results], peer: str, precision: str) -> None:
    print(f"\n{precision:28}{peer:>18}{OURS:>10}  {'ratio (range)':22}{'memory':>6}{'of the ceiling':>16}")
    for title, results in races.items():
        theirs, ours = median_rate(results[peer]), median_rate(results[OURS])
        their_peak, our_peak = (max(run.peak_bytes for run in results[name]) for name in (peer, OURS))
        share = statistics.median(run.fraction_of_peak or 0 for run in results[OURS])
        ratio = spread(ratios(results, OURS, peer))
        print(f"{title:28}{theirs:>18.2f}{ours:>10.2f}  {ratio:22}{our_peak / their_peak:>6.2f}{share:>16.0%}")
    medians = [statistics.median(ratios(results, OURS, peer)) for results in races.values()]
    print(f"{'Geometric mean':58}{statistics.geometric_mean(medians):.2f}", flush=True)


def file_for(runtime: str, floats: str, flags: list[str]) -> str:
    if "--precision=int8" not in flags:
        return floats
    return output_of(peer_command([runtime, floats, *flags], "peer_quantizers.py")).splitlines()[-1]


def run_with_own_cache(program: str, flags: list[str], cache: str) -> Result:
    """Two builds of one version would otherwise share the tuner's choices."""
    with patch.dict(os.environ, CNNBENCH_CACHE_DIR=cache):
        return run_cnnbench(program, flags)


def compare(options: argparse.Namespace, flags: list[str], photos: Photos | None) -> Results:
    def ours(*more: str) -> Callable[[], Result]:
        return lambda: run_cnnbench(options.cnnbench, [*flags, *more])

    def peers(folder: str) -> dict[str, Callable[[], Result]]:
        if options.peer != "runtimes":
            return {peer: (lambda: run_peer(flags)) if options.peer == "pytorch" else ours(peer)}
        file = f"{folder}/model.onnx"
        output_of(peer_command([*(flag.replace("=int8", "=fp32") for flag in flags), f"--export={file}"]))
        return {name: partial(run_runtime, name, file_for(name, file, flags), flags) for name in RUNTIMES}

    peer = PEERS[options.peer]
    with tempfile.TemporaryDirectory() as folder:
        contenders = peers(folder) | {OURS: ours()}
        if options.other_build:
            contenders[BEFORE] = lambda: run_with_own_cache(options.other_build, flags, f"{folder}/other")
        if photos:  # With as many classes as the synthetic data.
            contenders[REAL] = ours(f"--data_dir={photos.records}", "--num_classes=1001")
        os.environ["CNNBENCH_CACHE_DIR"] = folder  # So that the first round tunes, and the others do not.
        results = race(contenders, options.rounds)
    if options.peer == "runtimes":
        results[peer] = max((results[name] for name in RUNTIMES), key=median_rate)
    print_race(results, peer)
    return results


def compare_loaders(options: argparse.Namespace, threads: int, photos: Photos) -> None:
    """Our side also normalises what it has decoded, and trains the trivial model on it."""
    print(f"\nInput: generated JPEGs of {photos.mean_bytes / 1000:.0f} KB on average, batch 32, 250 timed steps a run")
    flags = ["--device=cpu", "--batch_size=32", "--num_warmup_batches=10", "--num_batches=250"]
    flags.append(f"--num_intra_threads={threads}")

    def ours(data: Path) -> Callable[[], Result]:
        task = ["--model=trivial", f"--num_classes={CLASSES}", f"--data_dir={data}"]
        return lambda: run_cnnbench(options.cnnbench, [*flags, *task])

    contenders = {
        LOADER: lambda: run_peer([*flags, f"--data_dir={photos.class_folders}"], script="peer_loader.py"),
        "WebDataset": ours(photos.webdataset),
        "TFRecords": ours(photos.records),
        "Parquet": ours(photos.parquet),
    }
    results = race(contenders, options.rounds)
    for name, baseline in ("TFRecords", LOADER), ("WebDataset", "TFRecords"), ("Parquet", "TFRecords"):
        print(f"  {name + ' / ' + baseline:32}{spread(ratios(results, name, baseline))}", flush=True)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("./dev bench", description=__doc__)
    parser.add_argument("--cnnbench", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--models", help="classic, modern, or a list such as vgg16:16,alexnet:128; default: both")
    parser.add_argument("--model", help="only this one")
    parser.add_argument("--batch_size", type=positive, help="of that one; default: 32")
    parser.add_argument("--image_size", type=positive, help="default: each model's own")
    parser.add_argument("--precision", choices=["fp32", "bf16", "int8"], help="default: each that both sides have")
    parser.add_argument("--forward_only", action="store_true", help="inference rather than training")
    parser.add_argument("--peer", choices=PEERS, help="'runtimes' only infer; 'library' is cnnbench --kernels=library")
    parser.add_argument("--other_build", help="also race this cnnbench program, such as a release")
    parser.add_argument("--rounds", type=positive, default=3)
    parser.add_argument(
        "--steps", type=positive, default=4, help="timed steps in each run; more for small batches of inference"
    )
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--synthetic_only", action="store_true", help="leave out all runs on JPEGs")
    only.add_argument("--input_only", action="store_true", help="only the race against PyTorch's DataLoader")
    options = parser.parse_args()
    options.peer = options.peer or ("runtimes" if options.forward_only and options.precision != "bf16" else "pytorch")
    if options.peer == "runtimes" and (not options.forward_only or options.precision == "bf16"):
        parser.error("--peer=runtimes needs --forward_only, and runs only in fp32 and int8")
    if options.precision == "int8" and (not options.forward_only or options.peer == "pytorch"):
        parser.error("--precision=int8 needs --forward_only, and another peer than PyTorch")
    if options.model or options.batch_size:
        options.models = f"{options.model or 'resnet50_v1.5'}:{options.batch_size or 32}"
    try:
        lists = [TABLES.get(options.models, options.models)] if options.models else TABLES.values()
        options.tables = [models_and_batches(text) for text in lists]
    except (ValueError, argparse.ArgumentTypeError):
        parser.error(f"--models={options.models}: each model needs a batch size, as in vgg16:16")
    return options


def main() -> None:
    options = parse_options()
    probe = ["--device=cpu", "--kernels=library", "--precision=bf16", "--num_batches=1"]
    system = cnnbench_record(options.cnnbench, probe)["system"]
    print(f"{system['cpu']}, {system['instruction_set']}, {system['threads']} threads")
    common = ["--device=cpu"]
    common += [f"--num_intra_threads={system['threads']}", *["--forward_only"] * options.forward_only]
    common += [f"--image_size={options.image_size}"] if options.image_size else []
    work = "inference" if options.forward_only else "momentum"

    with tempfile.TemporaryDirectory() as folder:
        photos = None if options.synthetic_only else write_photos(options.cnnbench, Path(folder))
        if photos:
            compare_loaders(options, system["threads"], photos)
        if options.input_only:
            return
        races_runtimes = options.peer == "runtimes"
        usual = list(INFERENCE_TABLES) if races_runtimes else ["fp32", "bf16"][: 1 + system["native_precision"]]
        for precision in [options.precision] if options.precision else usual:
            tables = [INFERENCE_TABLES[precision]] if races_runtimes and not options.models else options.tables
            for table in tables:
                races: dict[str, Results] = {}
                for model, batch in table:
                    more = max(32 // batch, 1) if options.forward_only else 1
                    steps = more * options.steps
                    print(f"\n{model}, batch {batch}, {work}, {precision}, {steps} timed steps a run")
                    flags = [*common, f"--model={model}", f"--batch_size={batch}", f"--precision={precision}"]
                    flags += [f"--num_warmup_batches={more + 1}", f"--num_batches={steps}"]
                    is_first = not races and table is tables[0]
                    races[f"{model}, {batch}"] = compare(options, flags, photos if is_first else None)
                print_summary(races, PEERS[options.peer], precision)


if __name__ == "__main__":
    try:
        main()
    except RunFailed as failure:
        sys.exit(str(failure))
