"""cnnbench against the programs that its users also run. `./dev interop` starts this, and needs huggingface.co."""

import json
import os
import pickle
import subprocess
from pathlib import Path

import google_crc32c
import huggingface_hub
import numpy as np
import onnx
import onnxruntime
import pytest
import safetensors
import safetensors.numpy
import safetensors.torch
import torch
import torchvision
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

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


def torch_logits(name, weights, pictures):
    network = getattr(torchvision.models, name)().eval()
    network.load_state_dict(safetensors.torch.load_file(weights))
    transform = torchvision.models.ResNet50_Weights.IMAGENET1K_V1.transforms()
    with torch.no_grad():
        return network(torch.stack([transform(picture) for picture in pictures])).numpy()


@pytest.mark.parametrize("name", ["resnet18", "resnet50"])
@pytest.mark.parametrize("kernels", ["tuned", "library"])
def test_timm_weights_give_pytorchs_logits(tmp_path, name, kernels):
    weights = huggingface_hub.hf_hub_download(f"timm/{name}.a1_in1k", "model.safetensors")
    pictures = write_pictures(tmp_path / "data", 256, 301)  # Only cropped, so both get the very same input.
    flags = [f"--model={name}_torch", f"--init_weights={weights}", "--num_classes=1000", f"--kernels={kernels}"]
    ours = our_logits(tmp_path, f"--data_dir={tmp_path / 'data'}", *flags)
    assert_same_logits(ours, torch_logits(name, weights, pictures))


def test_resizing_is_torchvisions_up_to_its_rounding_to_bytes(tmp_path):
    weights = huggingface_hub.hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    write_pictures(tmp_path / "data", 500, 375)
    # Pillow does not round pictures of floats.
    planes = [Image.open(path).split() for path in sorted((tmp_path / "data").glob("*/*.png"))]
    resized = [
        [np.asarray(p.convert("F").resize((256, 341), Image.Resampling.BILINEAR)) for p in rgb] for rgb in planes
    ]
    flags = ["--model=resnet18_torch", f"--init_weights={weights}", "--num_classes=1000"]
    ours = our_logits(tmp_path, f"--data_dir={tmp_path / 'data'}", *flags)
    assert_same_logits(ours, torch_logits("resnet18", weights, torch.tensor(np.array(resized)) / 255))


def preprocess(pictures, recipe):
    """As a user of the exported file would, for pictures that need no resizing."""
    side = recipe["center_crop"]
    assert pictures[0].width == recipe.get("resize_shorter_side", recipe.get("resize_both_sides"))
    margin = (pictures[0].width - side) // 2
    pixels = np.stack(pictures)[:, margin : margin + side, margin : margin + side]
    return ((pixels - recipe["mean"]) / recipe["std"]).transpose(0, 3, 1, 2).astype(np.float32)


@pytest.mark.parametrize(
    ("model", "data_name", "side", "stored_side"),
    [
        ("resnet50_v1.5", "imagenet", 224, 256),
        ("inception3", "imagenet", 299, 342),
        ("resnet18_torch", "imagenet", 224, 256),
        ("mobilenet", "imagenet", 64, 73),
        ("alexnet", "cifar10", 32, 32),
        ("resnet20_v2", "cifar10", 32, 32),
        ("densenet40_k12", "cifar10", 32, 32),
    ],
)
def test_onnx_runtime_gives_our_logits(tmp_path, model, data_name, side, stored_side):
    pictures = write_pictures(tmp_path / "data", stored_side, stored_side)
    run = tmp_path / "run"
    flags = [f"--model={model}", f"--data_name={data_name}", f"--image_size={side}", "--kernels=library"]
    flags += [f"--data_dir={tmp_path / 'data'}", f"--train_dir={run}", "--num_classes=20"]
    cnnbench(*flags, "--batch_size=2", "--num_warmup_batches=0", "--num_batches=2", "--init_learning_rate=1e-4")
    liven(run / "model.ckpt-2.safetensors")
    cnnbench("export", f"--train_dir={run}", f"--out={tmp_path / 'model.onnx'}")

    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    metadata = session.get_modelmeta().custom_metadata_map
    assert json.loads(metadata["class_names"])[:3] == ["cat", "dog", ""]
    images = preprocess(pictures, json.loads(metadata["preprocessing"]))
    (theirs,) = session.run(["logits"], {"images": images})
    assert_same_logits(our_logits(tmp_path, *flags, "--kernels=tuned"), theirs)
    np.testing.assert_allclose(session.run(None, {"images": images[:1]})[0], theirs[:1], atol=1e-4)


@pytest.mark.parametrize("side", [64, 96, 192, 224])
def test_the_manuals_python_gives_our_logits_at_any_size(tmp_path, monkeypatch, side):
    stored_side = round(side * 256 / 224)
    write_pictures(tmp_path / "data", stored_side, stored_side)
    flags = ["--model=resnet18_torch", f"--image_size={side}", "--kernels=library", "--num_classes=20"]
    flags += [f"--data_dir={tmp_path / 'data'}", f"--train_dir={tmp_path / 'run'}"]
    cnnbench(*flags, "--batch_size=2", "--num_warmup_batches=0", "--num_batches=2", "--init_learning_rate=1e-4")
    liven(tmp_path / "run/model.ckpt-2.safetensors")
    cnnbench("export", f"--train_dir={tmp_path / 'run'}", f"--out={tmp_path / 'pets.onnx'}")

    code = (FIXTURES.parents[1] / "docs/fine-tuning.md").read_text().split("```python\n")[1].split("```")[0]
    monkeypatch.chdir(tmp_path)
    theirs = []
    for picture in sorted((tmp_path / "data").glob("*/*.png")):
        monkeypatch.setattr("sys.argv", ["classify.py", picture])
        names = {}
        exec(code, names)
        theirs.append(names["logits"][0])
    assert_same_logits(our_logits(tmp_path, *flags), np.stack(theirs))


def liven(path):
    """Rewrites a checkpoint from the documented format alone.

    After two steps, a network's statistics are still near their starting values, and its signal fades or swells with
    depth. This gives every batch norm values of its own, and a gain that keeps the logits in their usual range.
    """
    with safetensors.safe_open(path, "numpy") as file:
        metadata = file.metadata()
    tensors = safetensors.numpy.load_file(path)
    random = np.random.default_rng(1)
    variance = {"inception3": 0.5, "mobilenet": 0.5, "densenet40_k12": 4}.get(metadata["model"], 1)
    for name, tensor in tensors.items():
        if name.endswith("moving_variance"):
            tensor[:] = random.uniform(0.8, 1.2, tensor.shape) * variance
        elif name.endswith(("moving_mean", "beta")):
            tensor[:] = random.normal(0, 0.05, tensor.shape)

    del metadata["checksum"]
    crc = google_crc32c.value("".join(f"{key}={value}\n" for key, value in sorted(metadata.items())).encode())
    for name, tensor in sorted(tensors.items()):
        crc = google_crc32c.extend(crc, f"{name}[{','.join(map(str, tensor.shape))}]\n".encode() + tensor.tobytes())
    safetensors.numpy.save_file(tensors, path, metadata | {"checksum": f"crc32c:{crc:08x}"})


def test_tensorboard_reads_the_events_of_a_run_on_cifar_pickles(tmp_path):
    random = np.random.default_rng(1)
    for name in [f"data_batch_{number}" for number in range(1, 6)] + ["test_batch"]:
        batch = {b"data": random.integers(0, 256, (7, 3072), np.uint8), b"labels": list(range(7))}
        (tmp_path / name).write_bytes(pickle.dumps(batch))
    flags = ["--model=resnet20", "--batch_size=4", "--num_warmup_batches=0", "--num_batches=4", "--summary_verbosity=3"]
    flags += ["--save_summaries_steps=2", "--eval_during_training_every_n_steps=4", f"--data_dir={tmp_path}"]
    cnnbench(*flags, f"--train_dir={tmp_path / 'run'}", f"--result_file={tmp_path / 'run.json'}")

    record = json.loads((tmp_path / "run.json").read_text())
    events = EventAccumulator(str(tmp_path / "run"), {"histograms": 0}).Reload()
    losses = [(step["step"], pytest.approx(step["loss"])) for step in record["steps"][1::2]]
    assert [(event.step, event.value) for event in events.Scalars("total_loss")] == losses
    assert events.Scalars("eval/Accuracy@5")[0].value == pytest.approx(record["evaluations"][0]["top_5"])
    kernel = safetensors.numpy.load_file(tmp_path / "run/model.ckpt-4.safetensors")["conv1/kernel"]
    histogram = events.Histograms("conv1/kernel")[-1].histogram_value
    assert (histogram.num, histogram.max) == (kernel.size, kernel.max())
    assert list(np.histogram(kernel, histogram.bucket_limit)[0]) == histogram.bucket[1:]
    assert events.Images("images/image/0")[0].width == 32
