"""Architectures that cnnbench does not have give ONNX Runtime's logits, from both of PyTorch's exporters."""

import json
import os
import subprocess

import pytest
from logits import cnnbench, write_pictures
from onnx_files import PREPROCESSING, assert_close, both_logits
from onnx_zoo import export, randomised

ARCHITECTURES = """regnety_002 seresnet18 resnet18d ghostnet_050 mnasnet_050 repvgg_a0 legacy_xception
    deit_tiny_patch16_224 mixer_s32_224 resmlp_12_224 ecaresnet26t resnest14d tf_efficientnet_lite0 convnextv2_atto
    nf_resnet26 poolformer_s12 pvt_v2_b0 skresnet18 mobilevit_xxs swin_tiny_patch4_window7_224 levit_128s
    hrnet_w18_small edgenext_xx_small rexnet_100 resnetblur18 cs3darknet_focus_s efficientvit_b0 xcit_nano_12_p16_224
    mixnet_s dpn48b dla46_c res2net50_48w_2s gmlp_ti16_224 deit_tiny_distilled_patch16_224 cait_xxs24_224
    pit_ti_224 inception_next_atto fastvit_t8 maxvit_pico_rw_256 resnetv2_50x1_bit""".split()  # noqa: SIM905


@pytest.mark.parametrize("dynamo", [False, True])
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_logits(tmp_path, architecture, dynamo):
    """Half of the files have a batch of one, and half take any."""
    file = tmp_path / "model.onnx"
    if architecture == "maxvit_pico_rw_256" and dynamo:
        pytest.skip("PyTorch cannot export it.")
    batch = 1 if ARCHITECTURES.index(architecture) % 2 == dynamo else None
    export(randomised(architecture), file, dynamo, batch)
    if architecture == "edgenext_xx_small":  # In these two files, its table of positions cannot be folded.
        done = subprocess.run([os.environ["CNNBENCH"], f"--model={file}"], capture_output=True, text=True)
        assert (done.returncode, "only on constants" in done.stderr) == (1, True)
        return
    assert_close(*both_logits(tmp_path, file))


@pytest.mark.parametrize(
    "architecture", ["regnety_002", "deit_tiny_patch16_224", "edgenext_xx_small", "hrnet_w18_small"]
)
def test_the_loss_falls_and_the_result_can_be_exported(tmp_path, architecture):
    file, record, run = tmp_path / "model.onnx", tmp_path / "record.json", f"--train_dir={tmp_path / 'run'}"
    model = randomised(architecture)
    export(model, file, dynamo=False, do_constant_folding=False)
    write_pictures(tmp_path / "train", 256, 256)
    flags = [
        f"--model={file}",
        f"--data_dir={tmp_path / 'train'}",
        *PREPROCESSING,
        "--crop_area=0.9,1",
        "--batch_size=4",
    ]
    flags += ["--optimizer=adam", "--init_learning_rate=1e-4", "--num_warmup_batches=0", "--num_batches=20"]
    cnnbench(*flags, run, "--kernels=library", "--loss_type_to_report=base_loss", f"--result_file={record}")
    losses = [step["loss"] for step in json.loads(record.read_text())["steps"]]
    assert sum(losses[-5:]) < 0.7 * sum(losses[:5])

    file.unlink()
    cnnbench("export", run, f"--out={file}")
    assert_close(*both_logits(tmp_path, file, run, "--model=gone/model.onnx"))
