"""Exported models give cnnbench's logits in ONNX Runtime."""

import json

import google_crc32c
import numpy as np
import onnx
import onnxruntime
import pytest
import safetensors
import safetensors.numpy
from logits import FIXTURES, assert_same_logits, cnnbench, our_logits, write_pictures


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
        ("resnet50_v1.5", "imagenet", 63, 72),
        ("inception3", "imagenet", 299, 342),
        ("resnet18_torch", "imagenet", 63, 72),
        ("mobilenet", "imagenet", 64, 73),
        ("mobilenetv3_small_100", "imagenet", 63, 72),
        ("tf_efficientnetv2_s", "imagenet", 63, 72),
        ("resnext50_32x4d", "imagenet", 63, 72),
        ("convnext_tiny", "imagenet", 63, 72),
        ("vit_tiny_patch16_224", "imagenet", 63, 72),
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

    # The file carries its preprocessing and its classes.
    imported = our_logits(
        tmp_path, f"--model={tmp_path / 'model.onnx'}", f"--data_dir={tmp_path / 'data'}", "--kernels=library"
    )
    assert_same_logits(imported, theirs)

    half = tmp_path / "half.onnx"
    cnnbench("export", f"--train_dir={run}", f"--out={half}", "--precision=fp16")
    onnx.checker.check_model(half, full_check=True)
    assert half.stat().st_size < 0.6 * (tmp_path / "model.onnx").stat().st_size
    (rounded,) = onnxruntime.InferenceSession(half).run(["logits"], {"images": images})
    assert rounded.dtype == np.float32
    np.testing.assert_allclose(rounded, theirs, atol=0.01 * np.abs(theirs).max())


@pytest.mark.parametrize("side", [64, 96, 192])
def test_the_manuals_python_gives_our_logits_at_any_size(tmp_path, monkeypatch, side):
    stored_side = side * 256 // 224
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
    gain = {"mobilenetv3_small_100": 2.6, "tf_efficientnetv2_s": 1.3}.get(metadata["model"])
    for name, tensor in tensors.items():
        if name.endswith("moving_variance"):
            tensor[:] = random.uniform(0.8, 1.2, tensor.shape) * variance
        elif name.endswith(("moving_mean", "beta")):
            tensor[:] = random.normal(0, 0.05, tensor.shape)
        elif name.endswith(("layer_scale", "cls_token")):
            tensor[:] = random.normal(0, 0.5, tensor.shape)
        elif name.endswith("kernel") and gain:
            tensor[:] = random.normal(0, (gain * tensor.shape[-1] / tensor.size) ** 0.5, tensor.shape)

    del metadata["checksum"]
    crc = google_crc32c.value("".join(f"{key}={value}\n" for key, value in sorted(metadata.items())).encode())
    for name, tensor in sorted(tensors.items()):
        crc = google_crc32c.extend(crc, f"{name}[{','.join(map(str, tensor.shape))}]\n".encode() + tensor.tobytes())
    safetensors.numpy.save_file(tensors, path, metadata | {"checksum": f"crc32c:{crc:08x}"})
