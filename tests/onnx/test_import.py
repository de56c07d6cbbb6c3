"""Files that other tools wrote give ONNX Runtime's logits, with the kernels of our own models."""

import json
import os
import subprocess

import numpy as np
import onnx
import onnx.parser
import pytest
from logits import cnnbench
from onnx import numpy_helper
from onnx_files import PREPROCESSING, assert_close, both_logits, images_for, session_of
from onnxruntime import quantization

HEAD = """pooled = ReduceMean<axes=[2,3], keepdims=0>(last)
          logits = Gemm<transB=1>(pooled, w_5_16, w_5)"""
NUMBERS = {"one": 1, "two": 2, "three": 3, "six": 6, "half": 0.5, "zero": 0, "root2": 2**0.5, "epsilon": 1e-5}


def write_model(file, body, source="float[N,3,16,16] images", operator_set=13, **options):
    """An input named as w_8_3 is random with that shape, and one named as i_1_m1 holds the integers 1 and -1."""
    header = f'<ir_version: 8, opset_import: ["": {operator_set}]>'
    model = onnx.parser.parse_model(f"{header} model ({source}) => (float[?,?] logits) {{ {body} }}")
    random = np.random.default_rng(1)
    for name in sorted({name for node in model.graph.node for name in node.input}):
        numbers = [int(word.replace("m", "-")) for word in name.split("_")[1:]] if name[1:2] == "_" else []
        if name in NUMBERS:
            value = np.float32(NUMBERS[name])
        elif name.startswith("i_"):
            value = np.array(numbers)
        elif name.startswith("v_"):
            value = random.uniform(0.5, 1.5, numbers).astype(np.float32)
        elif name[1:2] == "_":
            value = random.normal(0, np.prod(numbers[1:] or 9) ** -0.5, numbers).astype(np.float32)
        else:
            continue
        model.graph.initializer.append(numpy_helper.from_array(value, name))
    onnx.save(model, file, **options)
    return file


def run(*arguments):
    return subprocess.run([os.environ["CNNBENCH"], *map(str, arguments)], capture_output=True, text=True)


def launches(folder, file, *flags):
    cnnbench(f"--model={file}", "--forward_only", "--num_batches=1", f"--result_file={folder / 'run.json'}", *flags)
    return [op["op"] for op in json.loads((folder / "run.json").read_text())["ops"]][:-1]


@pytest.mark.parametrize(
    "activation",
    [
        "gate = Sigmoid(x) last = Mul(gate, x)",
        "a = Div(x, root2) b = Erf(a) c = Add(b, one) d = Mul(x, c) last = Mul(d, half)",
        "a = Mul(half, x) b = Neg(x) c = Div(b, root2) d = Erf(c) e = Sub(one, d) last = Mul(a, e)",
        "a = Add(x, three) b = Clip(a, zero, six) c = Mul(x, b) last = Div(c, six)",
        "a = Relu(x) last = Min(a, six)",
    ],
)
def test_a_spelled_out_activation_runs_inside_its_convolution(tmp_path, activation):
    file = write_model(tmp_path / "m.onnx", f"x = Conv(images, w_16_3_3_3, w_16) {activation} {HEAD}")
    assert_close(*both_logits(tmp_path, file), share=1e-5)
    assert launches(tmp_path, file) == ["Conv2D", "AvgPool", "MatMul"]


@pytest.mark.parametrize(
    "almost", ["a = Relu(x) last = Add(a, epsilon)", "a = Mul(x, two) b = Sigmoid(a) last = Mul(x, b)"]
)
def test_what_is_only_near_an_activation_is_not_taken_for_it(tmp_path, almost):
    file = write_model(tmp_path / "m.onnx", f"x = Conv(images, w_16_3_3_3, w_16) {almost} {HEAD}")
    assert_close(*both_logits(tmp_path, file), share=1e-5)
    assert "Unary" in launches(tmp_path, file)


TRANSFORMER = """patches = Conv<strides=[4,4]>(images, w_16_3_4_4) flat = Reshape(patches, i_0_16_m1)
    x = Transpose<perm=[0,2,1]>(flat)
    mean = ReduceMean<axes=[-1]>(x) centred = Sub(x, mean) squares = Pow(centred, two)
    variance = ReduceMean<axes=[-1]>(squares) safe = Add(variance, epsilon) deviation = Sqrt(safe)
    normal = Div(centred, deviation) scaled = Mul(normal, v_16) shifted = Add(scaled, b_16)
    all = MatMul(shifted, w_16_48) parts = Reshape(all, i_0_16_3_2_8) moved = Transpose<perm=[2,0,3,1,4]>(parts)
    q1, k1, v1 = Split(moved) q = Squeeze(q1, i_0) k = Squeeze(k1, i_0) v = Squeeze(v1, i_0)
    keys = Transpose<perm=[0,1,3,2]>(k) raw = MatMul(q, keys) scores = Div(raw, eight) shares = Softmax(scores)
    mixed = MatMul(shares, v) tokens = Transpose<perm=[0,2,1,3]>(mixed) joined = Reshape(tokens, i_0_16_16)
    pooled = ReduceMean<axes=[1], keepdims=0>(joined) logits = Gemm<transB=1>(pooled, w_5_16, w_5)"""
NUMBERS["eight"] = 8**0.5


def test_spelled_out_layer_norm_and_attention_are_one_launch_each(tmp_path):
    file = write_model(tmp_path / "m.onnx", TRANSFORMER)
    assert_close(*both_logits(tmp_path, file), share=1e-5)
    assert launches(tmp_path, file) == ["Conv2D", "LayerNorm", "Conv2D", "Attention", "AvgPool", "MatMul"]


def test_a_file_as_keras_writes_it_needs_no_transpose_and_gives_logits(tmp_path):
    body = """x = Transpose<perm=[0,3,1,2]>(images) padded = Pad(x, i_0_0_0_0_0_0_1_1)
        y = Conv<strides=[2,2]>(padded, w_16_3_3_3, w_16) z = Relu(y) back = Transpose<perm=[0,2,3,1]>(z)
        flat = Reshape(back, i_m1_1024) product = MatMul(flat, w_1024_5)
        sum = Add(product, w_5) logits = Softmax(sum)"""
    file = write_model(tmp_path / "m.onnx", body, "float[N,16,16,3] images")
    ours, theirs = both_logits(tmp_path, file)
    assert_close(np.exp(ours) / np.exp(ours).sum(axis=1, keepdims=True), theirs)
    assert launches(tmp_path, file) == ["Conv2D", "MatMul"]


RESIDUAL = """stem = Conv<pads=[1,1,1,1]>(images, w_16_3_3_3, a_16) live = Relu(stem)
    x = MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>(live)
    first = Conv<pads=[1,1,1,1]>(x, w_16_16_3_3, b_16) wide = Relu(first)
    each = Conv<pads=[1,1,1,1], group=16>(wide, w_16_1_3_3, c_16) bent = Clip(each, zero, six)
    second = Conv(bent, w_16_16_1_1, d_16) sum = Add(second, x) last = Relu(sum) """
AWKWARD = """stem = Conv<dilations=[2,2], strides=[1,2], pads=[5,0,1,2]>(images, w_16_3_3_3)
    normal = BatchNormalization(stem, v_16, a_16, b_16, v_16) bent = PRelu(normal, w_16_1_1)
    groups = Reshape(bent, i_0_4_4_18_7) mixed = Transpose<perm=[0,2,1,3,4]>(groups)
    shuffled = Reshape(mixed, i_0_16_18_7)
    edged = Pad<mode="reflect">(shuffled, i_0_0_1_2_0_0_1_1) some = Slice(edged, i_1_0, i_99_99, i_2_3, i_3_2)
    gate = ReduceMax<axes=[1]>(some) soft = Tanh(gate) gated = Mul(some, soft)
    own = InstanceNormalization(gated, v_16, c_16)
    rows = Softmax<axis=2>(own) columns = Transpose<perm=[0,1,3,2]>(gated) last = MatMul(rows, columns) """


@pytest.mark.parametrize(
    "body", [RESIDUAL + HEAD, AWKWARD + HEAD, TRANSFORMER], ids=["residual", "awkward", "transformer"]
)
def test_a_trained_file_stands_alone_and_can_be_exported(tmp_path, body):
    file, train_dir = write_model(tmp_path / "m.onnx", body), f"--train_dir={tmp_path / 'run'}"
    for precision, share in ("fp32", 1e-5), ("fp16", 1e-2):
        assert_close(*both_logits(tmp_path, file, f"--precision={precision}"), share=share)
    flags = [f"--data_dir={tmp_path / 'data'}", train_dir, "--batch_size=4", "--optimizer=adam", "--crop_area=0.9,1"]
    flags += ["--init_learning_rate=0.01", "--num_warmup_batches=0", f"--result_file={tmp_path / 'run.json'}"]
    cnnbench(f"--model={file}", *PREPROCESSING, *flags, "--num_batches=1")
    first = json.loads((tmp_path / "run.json").read_text())["steps"][0]["loss"]
    file.unlink()
    cnnbench(*flags, "--num_batches=60")
    assert json.loads((tmp_path / "run.json").read_text())["steps"][-1]["loss"] < 0.5 * first

    for precision, share in ("fp32", 1e-5), ("fp16", 2e-2):
        cnnbench("export", train_dir, f"--out={file}", f"--precision={precision}")
        onnx.checker.check_model(file, full_check=True)
        assert_close(*both_logits(tmp_path, file, train_dir, "--model=gone/m.onnx"), share=share)
    assert " cat " in run("classify", tmp_path / "data/cat/0.png", f"--model={file}").stdout


@pytest.mark.parametrize("kind", [quantization.QuantType.QInt8, quantization.QuantType.QUInt8])
@pytest.mark.parametrize("per_channel", [False, True])
def test_onnx_runtimes_qdq_files_run_in_int8(tmp_path, kind, per_channel):
    floats, file = write_model(tmp_path / "floats.onnx", RESIDUAL + HEAD), tmp_path / "m.onnx"

    class Pictures(quantization.CalibrationDataReader):
        rest = iter([{"images": images_for(session_of(floats), tmp_path / "data")}])

        def get_next(self):
            return next(self.rest, None)

    quantization.quantize_static(floats, file, Pictures(), activation_type=kind, per_channel=per_channel)
    for kernels in "library", "tuned", "reference":
        assert_close(*both_logits(tmp_path, file, f"--kernels={kernels}"), share=1e-2)
    assert launches(tmp_path, file)[:6] == ["QuantizeV2", "Conv2D", "MaxPool", "Conv2D", "Conv2D", "Conv2D"]
    assert "In int8:     5 of 5 layers" in run(f"--model={file}", "--forward_only", "--dry_run").stdout


@pytest.mark.parametrize(
    "body", [RESIDUAL + HEAD, AWKWARD + HEAD, TRANSFORMER], ids=["residual", "awkward", "transformer"]
)
def test_onnx_runtime_runs_our_qdq_files(tmp_path, body):
    floats, file = write_model(tmp_path / "floats.onnx", body), tmp_path / "m.onnx"
    before, _ = both_logits(tmp_path, floats)
    flags = [f"--model={floats}", f"--data_dir={tmp_path / 'data'}", *PREPROCESSING, "--class_names=cat,dog,a,b,c"]
    cnnbench("quantize", *flags, f"--out={file}", "--max_accuracy_loss=1")
    onnx.checker.check_model(file, full_check=True)
    ours, theirs = both_logits(tmp_path, file, "--kernels=tuned")
    assert_close(ours, theirs, share=2e-3)
    assert_close(ours, before, share=3e-2)


def test_a_fixed_batch_runs_in_groups(tmp_path):
    body = "x = Conv(images, w_16_3_16_16) flat = Reshape(x, i_2_16) logits = Gemm<transB=1>(flat, w_5_16)"
    file = write_model(tmp_path / "m.onnx", body, "float[2,3,16,16] images")
    assert_close(*both_logits(tmp_path, file, "--batch_size=4"))
    assert "--batch_size must be a multiple of 2" in run(f"--model={file}", "--batch_size=3").stderr


def test_external_data_is_read_only_from_the_models_folder(tmp_path):
    (tmp_path / "model").mkdir()
    external = {"save_as_external_data": True, "location": "weights", "size_threshold": 0}
    file = write_model(tmp_path / "model/m.onnx", RESIDUAL + HEAD, **external)
    assert_close(*both_logits(tmp_path, file))
    (tmp_path / "model/weights").rename(tmp_path / "weights")
    (tmp_path / "model/link").symlink_to(tmp_path / "weights")
    for place in "weights", "../weights", str(tmp_path / "weights"), "link":
        model = onnx.load(file, load_external_data=False)
        for tensor in model.graph.initializer:
            tensor.external_data[0].value = place
        file.write_bytes(model.SerializeToString())
        refusal = run(f"--model={file}", "--forward_only")
        assert refusal.returncode == 1
        assert "must be a file in the model's own folder" in refusal.stderr
