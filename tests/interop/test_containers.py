"""Reads shards that the webdataset and datasets packages wrote, and compares them with class folders."""

import io

import datasets
import numpy as np
import pyarrow.parquet
import pytest
import safetensors.numpy
import webdataset
from logits import cnnbench
from PIL import Image

CLASSES = ["ant", "bee", "wasp"]
PICTURES = 60


def photo(number):
    """Noise, so that the larger ones span several of Snappy's blocks."""
    side = 40 + 7 * number
    file = io.BytesIO()
    pixels = np.random.default_rng(number).integers(0, 100 + 2 * number, (side, side + 30, 3), np.uint8)
    Image.fromarray(pixels).save(file, "JPEG", quality=95)
    return file.getvalue()


EXAMPLES = [(photo(number), number * len(CLASSES) // PICTURES) for number in range(PICTURES)]


def evaluate(data, run):
    """Returns the label and the logits of each example."""
    file = run / "logits.safetensors"
    cnnbench("--eval", f"--data_dir={data}", f"--train_dir={run}", f"--eval_dir={run}/eval", f"--logits_file={file}")
    tensors = safetensors.numpy.load_file(file)
    return np.column_stack([tensors["labels"], tensors["logits"]])


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    for number, (picture, label) in enumerate(EXAMPLES):
        (folder / "pictures" / CLASSES[label]).mkdir(parents=True, exist_ok=True)
        (folder / "pictures" / CLASSES[label] / f"{number:02}.jpg").write_bytes(picture)
    cnnbench("--model=lenet", "--num_batches=3", f"--data_dir={folder}/pictures", f"--train_dir={folder}/run")
    expected = evaluate(folder / "pictures", folder / "run")
    assert len(np.unique(expected, axis=0)) == PICTURES
    return folder, expected


def test_converted_records(trained, tmp_path):
    folder, expected = trained
    cnnbench("data", "convert", folder / "pictures", tmp_path / "records")
    for shard in (tmp_path / "records").glob("train-*"):
        shard.rename(shard.with_name(shard.name.replace("train", "validation")))
    shuffled = evaluate(tmp_path / "records", folder / "run")
    assert np.array_equal(np.unique(shuffled, axis=0), np.unique(expected, axis=0))


@pytest.mark.parametrize(
    ("suffix", "fields"),
    [
        ("tar", lambda label: {"cls": label}),
        ("tar", lambda label: {"json": {"width": 3, "label": label}}),
        ("tar", lambda label: {"cls": CLASSES[label], "txt": "a caption"}),
        ("tar.gz", lambda label: {"cls": label}),
    ],
)
def test_webdataset(trained, tmp_path, suffix, fields):
    with webdataset.ShardWriter(f"{tmp_path}/insects-validation-%04d.{suffix}", maxcount=25, verbose=0) as writer:
        for number, (picture, label) in enumerate(EXAMPLES):
            writer.write({"__key__": f"größe/{'long' * 30}{number}", "jpg": picture, **fields(label)})
    (tmp_path / "classnames.txt").write_text("\n".join(CLASSES))
    assert np.array_equal(evaluate(tmp_path, trained[0] / "run"), trained[1])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"batch_size": 7},
        {"compression": "snappy", "use_dictionary": True},
        {"compression": "snappy", "use_dictionary": False, "data_page_version": "2.0"},
        {"compression": "zstd"},
    ],
)
def test_parquet(trained, tmp_path, options):
    # The classes are numbered in another order than the folders.
    names = CLASSES[::-1]
    features = datasets.Features({"image": datasets.Image(), "label": datasets.ClassLabel(names=names)})
    rows = [{"image": {"bytes": picture}, "label": names.index(CLASSES[label])} for picture, label in EXAMPLES]
    whole = datasets.Dataset.from_list(rows, features)
    for shard in range(2):
        file = tmp_path / f"data/validation-{shard:05}-of-00002.parquet"
        file.parent.mkdir(exist_ok=True)
        if "compression" in options:
            pyarrow.parquet.write_table(whole.shard(2, shard).with_format("arrow")[:], file, **options)
        else:
            whole.shard(2, shard).to_parquet(file, **options)
    assert np.array_equal(evaluate(tmp_path, trained[0] / "run"), trained[1])
