"""Every model that has timm's name is timm's model: the same parameters, logits and gradients."""

import functools
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import safetensors.torch
import timm
import torch
from logits import cnnbench, our_logits, write_pictures
from PIL import Image

MODELS = """mobilenetv1_100 mobilenetv2_100 mobilenetv3_small_100 mobilenetv3_large_100 efficientnet_b0 efficientnet_b1
    efficientnet_b2 efficientnet_b3 efficientnet_b4 tf_efficientnetv2_s tf_efficientnetv2_m tf_efficientnetv2_l
    resnext50_32x4d resnext101_32x8d wide_resnet50_2 densenet121 densenet169 densenet201 vgg13 convnext_tiny
    convnext_small convnext_base vit_tiny_patch16_224 vit_small_patch16_224 vit_base_patch16_224""".split()  # noqa: SIM905
ONE_OF_EACH_FAMILY = """mobilenetv2_100 mobilenetv3_small_100 efficientnet_b0 tf_efficientnetv2_s resnext50_32x4d
    densenet121 vgg13 convnext_tiny vit_tiny_patch16_224""".split()  # noqa: SIM905
PRETRAINED = """resnet18.a1_in1k resnext50_32x4d.a1h_in1k mobilenetv2_100.ra_in1k mobilenetv3_small_100.lamb_in1k
    mobilenetv3_large_100.ra_in1k efficientnet_b0.ra_in1k convnext_tiny.fb_in1k
    vit_small_patch16_224.augreg_in21k_ft_in1k""".split()  # noqa: SIM905
KNOWN_VALUES = Path(__file__).parents[2] / "src/check/known_values.tsv"
MEAN, DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


@functools.cache
def catalogue():
    """The image size and the number of parameters of each model, as `cnnbench models` lists them."""
    table = subprocess.run([os.environ["CNNBENCH"], "models"], check=True, capture_output=True, text=True).stdout
    return {row[0]: (int(row[2]), int(row[4])) for row in map(str.split, table.splitlines()[1:])}


def as_batch(pixels, mean=MEAN, deviation=DEVIATION):
    return torch.tensor((np.array(pixels) / 255 - mean) / deviation, dtype=torch.float32).permute(0, 3, 1, 2)


def resized(picture, size, method):
    """Pillow rounds bytes after each axis, but not floats. cnnbench does not round either."""
    return np.stack([np.asarray(plane.convert("F").resize(size, method)) for plane in picture.split()], -1)


def randomised(name, images, path, off_centre=False):
    """timm's fresh weights switch many branches off, so this gives each parameter and statistic a value of its own."""
    torch.manual_seed(1)
    network = timm.create_model(name, **({"img_size": images.shape[-1]} if name.startswith("vit") else {}))
    with torch.no_grad():
        for key, tensor in network.named_parameters():
            if tensor.dim() > 1 and key.endswith("weight"):
                tensor.normal_(0, (1.5 / tensor[0].numel()) ** 0.5)
            elif key.endswith(("weight", "gamma")):
                tensor.uniform_(0.4, 0.8)
            else:
                tensor.normal_(0.1, 0.1)
        norms = [module for module in network.modules() if isinstance(module, torch.nn.BatchNorm2d)]
        for norm in norms:
            norm.momentum = 1
            # Rounding tips the ReLUs that are near zero, which moves PyTorch's own fp32 gradients by whole percents.
            # Few are near zero if zero lies three deviations from each channel's mean.
            if off_centre:
                norm.bias.copy_(3 * norm.weight)
        network.train()(images)  # With these pictures' own statistics, the signal neither fades nor swells.
        for norm in norms:
            norm.running_var *= torch.empty_like(norm.running_var).uniform_(1, 1.2)
    safetensors.torch.save_file(network.state_dict(), path)
    return network


def assert_close_to_timms(ours, theirs):
    error, largest = np.abs(ours - theirs).max(), np.abs(theirs).max()
    print(f"largest difference {error / largest:.1e} of the largest logit")
    assert np.abs(theirs[0] - theirs[1]).max() > 1e-2 * largest, "the logits must depend on the picture"
    assert error < 1e-3 * largest


@pytest.mark.parametrize("name", MODELS)
def test_a_model_has_timms_size_and_logits(tmp_path, name):
    side = 224 if name == "vgg13" else 112  # VGG's dense layers fit only one size.
    stored = side * 256 // 224  # The pictures are only cropped, so both get the very same input.
    margin = (stored - side) // 2
    images = as_batch(write_pictures(tmp_path / "data", stored, stored))[..., margin:-margin, margin:-margin]
    network = randomised(name, images, tmp_path / "weights.safetensors")
    with torch.device("meta"):
        usual = timm.create_model(name)
    assert catalogue()[name] == (usual.pretrained_cfg["input_size"][-1], sum(p.numel() for p in usual.parameters()))

    flags = [f"--model={name}", f"--image_size={side}", f"--init_weights={tmp_path / 'weights.safetensors'}"]
    ours = our_logits(tmp_path, f"--data_dir={tmp_path / 'data'}", "--num_classes=1000", *flags)
    with torch.no_grad():
        assert_close_to_timms(ours, network.eval()(images).numpy())


@pytest.mark.parametrize("name", PRETRAINED)
def test_weights_from_the_hub_give_timms_logits_after_timms_preprocessing(tmp_path, name):
    network = timm.create_model(name, pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    resize, crop, *_, normalize = transform.transforms
    pictures = write_pictures(tmp_path / "data", 375, 500)
    size = (resize.size * 500 // 375, resize.size)
    method = Image.Resampling[resize.interpolation.name]
    pixels = [resized(picture, size, method).clip(0, 255) for picture in pictures]
    images = crop(as_batch(pixels, normalize.mean.numpy(), normalize.std.numpy()))

    flags = [f"--init_weights=hf://timm/{name}", f"--data_dir={tmp_path / 'data'}", "--num_classes=1000"]
    with torch.no_grad():
        assert_close_to_timms(our_logits(tmp_path, *flags), network(images).numpy())


def in_our_order(tensor):
    return tensor.permute(2, 3, 1, 0) if tensor.dim() == 4 else tensor.t() if tensor.dim() == 2 else tensor


@pytest.mark.parametrize("name", ONE_OF_EACH_FAMILY)
def test_a_training_step_has_timms_gradients(tmp_path, name):
    # No random crop fits such a wide picture, so training takes its middle. Mirroring changes nothing in it.
    side = 224 if name == "vgg13" else 96
    width = round(side * 4 / 3)
    pixels = []
    for number, picture in enumerate(write_pictures(tmp_path / "data", side, width)):
        middle = Image.fromarray(np.maximum(np.asarray(picture), np.asarray(picture)[:, ::-1]))
        wide = Image.new("RGB", (width + 40 * side, side))
        wide.paste(middle, (20 * side, 0))
        wide.save(next((tmp_path / "data").glob(f"*/{number}.png")))
        pixels.append(resized(middle, (side, side), Image.Resampling.BILINEAR))
    network = randomised(name, as_batch(pixels), tmp_path / "weights.safetensors", off_centre=True)
    torch.nn.functional.cross_entropy(network(as_batch(pixels)), torch.tensor([0, 0, 1, 1])).backward()

    # After one step, the optimiser's momentum is the gradient.
    flags = [f"--model={name}", f"--image_size={side}", f"--init_weights={tmp_path / 'weights.safetensors'}"]
    flags += ["--batch_size=4", "--num_warmup_batches=0", "--num_batches=1", "--num_classes=1000", "--nodistortions"]
    flags += ["--optimizer=momentum", "--weight_decay=0", "--init_learning_rate=0"]
    cnnbench(*flags, f"--data_dir={tmp_path / 'data'}", f"--train_dir={tmp_path / 'run'}")
    ours = safetensors.numpy.load_file(tmp_path / "run/model.ckpt-1.safetensors")

    # The rate is 0, so each of our tensors is known by its values.
    gradients = {ours[key.removesuffix("/momentum")].tobytes(): ours[key] for key in ours if key.endswith("/momentum")}
    largest = max(float(tensor.grad.norm()) for tensor in network.parameters())
    worst = 0
    for key, tensor in network.named_parameters():
        theirs = in_our_order(tensor.grad).numpy().ravel()
        error = np.linalg.norm(gradients.pop(in_our_order(tensor.detach()).numpy().tobytes()).ravel() - theirs)
        # Some gradients are zero apart from rounding, such as that of a bias before a batch norm.
        worst = max(worst, error / max(np.linalg.norm(theirs), 1e-3 * largest))
        assert worst < 1e-2, key
    print(f"largest difference {worst:.1e} of a tensor's norm")
    assert not gradients


def patterned(count, centre, scale):
    h = np.arange(count, 2 * count, dtype=np.uint32)
    h = (h ^ (h >> 16)) * np.uint32(0x85EBCA6B)
    h = (h ^ (h >> 13)) * np.uint32(0xC2B2AE35)
    return torch.tensor(centre + scale * (((h ^ (h >> 16)) >> 8) / 2**23 - 1), dtype=torch.float32)


def timms_known_values(name):
    """The step that the header of known_values.tsv describes."""
    network = timm.create_model(name)
    with torch.no_grad():
        for key, tensor in network.named_parameters():
            count, is_weight = tensor.numel(), key.endswith("weight")
            if is_weight and tensor.dim() > 1:
                values = patterned(count, 0, (6 * len(tensor) / count) ** 0.5)
            else:
                values = patterned(count, 0.5, 0.25) if is_weight else patterned(count, 0.25, 0.125)
            in_our_order(tensor).copy_(values.reshape(in_our_order(tensor).shape))
    side = network.pretrained_cfg["input_size"][-1]
    images = patterned(4 * side * side * 3, 0, 1).reshape(4, side, side, 3)
    logits = network((images * torch.tensor([1, 0.75, 0.5, 0.25]).reshape(4, 1, 1, 1)).permute(0, 3, 1, 2))
    loss = torch.nn.functional.cross_entropy(logits, torch.tensor([1, 3, 5, 7]))
    loss.backward()
    first = next(tensor for tensor in network.parameters() if tensor.dim() == 4)
    whole = sum(tensor.grad.double().square().sum() for tensor in network.parameters()).sqrt()
    values = (loss, logits[0, 0], logits[1, 1], logits[3, 9], logits.norm(), first.grad.norm(), whole)
    return [float(value.detach()) for value in values]


@pytest.mark.parametrize("name", MODELS)
def test_the_known_values_are_timms(name):
    values = timms_known_values(name)
    print("\n" + "\t".join([name, "imagenet", *(f"{value:.7g}" for value in values)]))
    (row,) = (line.split("\t") for line in KNOWN_VALUES.read_text().splitlines() if line.startswith(f"{name}\t"))
    known = [float(cell) for cell in row[2:]]
    assert values[:5] == pytest.approx(known[:5], rel=1e-4, abs=2e-3)
    assert values[5:] == pytest.approx(known[5:], rel=1e-2)
