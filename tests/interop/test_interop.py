"""cnnbench against the programs that its users also run. `./dev interop` starts this, and needs huggingface.co."""

import json
import pickle

import huggingface_hub
import numpy as np
import pytest
import safetensors.numpy
import safetensors.torch
import torch
import torchvision
from logits import assert_same_logits, cnnbench, our_logits, write_pictures
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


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
