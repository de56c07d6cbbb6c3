"""ONNX's own node tests pass for each operator in the manual's list.

cnnbench runs only classifiers. So the tests of an operator become one model, whose logits are all their results.
"""

import collections
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from logits import FIXTURES, our_logits, write_pictures
from onnx import TensorProto, helper, numpy_helper
from onnx_files import PREPROCESSING

MANUAL = (FIXTURES.parents[1] / "docs/onnx.md").read_text().split("## Operators")[1].split("\n## ")[0]
ROWS = {row[0]: re.findall(r"\w+", row[1]) for row in re.findall(r"^\| (.+?) \| (.+?) \|$", MANUAL, re.MULTILINE)[1:]}
OPERATORS = sorted(name for names in ROWS.values() for name in names)
ONLY_ON_CONSTANTS = {*ROWS["On constants only"], "DequantizeLinear", "Cast", "CastLike"}
WITH_TWO_TENSORS = {"Add", "Sub", "Mul", "Div", "Max", "Min", "Sum", "MatMul", "Gemm", "Concat"}
TYPES = {np.dtype(name) for name in ("float16", "float32", "float64", "int32", "int64", "int8", "uint8", "bool")}
# These are the forms that the manual lists as refused. Dropout in training is random.
REFUSED = re.compile(
    r"_3d|pool_2d_dilations|argmax|_mask|training_|cubic|antialias|resize.*(axes|not_larger|not_smaller|tf_crop|symmetric)"
    r"|blocked|batch_dim|empty_set|zero_size|zero_dim|reordered|out_of_bounds|(add|sub|mul|div)_u?int8"
)


def read_tensor(path):
    return numpy_helper.to_array(onnx.load_tensor(path))


def cases_by_operator():
    cases = collections.defaultdict(list)
    for folder in sorted((Path(onnx.__file__).parent / "backend/test/data/node").iterdir()):
        model = onnx.load(folder / "model.onnx")
        values = [*model.graph.input, *model.graph.output]
        if len(model.graph.node) > 1 or REFUSED.search(folder.name) or "expanded" in folder.name:
            continue
        types = {value.type.tensor_type.elem_type for value in values}
        if 0 not in types and {helper.tensor_dtype_to_np_dtype(own) for own in types} <= TYPES:
            cases[model.graph.node[0].op_type].append((folder, model))
    return cases


CASES = cases_by_operator()


class Classifier:
    def __init__(self, is_computed):
        self.is_computed, self.nodes, self.constants, self.expected = is_computed, [], [], []
        self.zero = self.add("Mul", self.add("ReduceMean", "images", keepdims=0), self.constant(np.float32(0)))
        self.logits = [self.add("Reshape", self.zero, self.constant(np.array([1, 1])))]

    def add(self, operator, *inputs, **attributes):
        self.nodes.append(helper.make_node(operator, inputs, [f"t{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def constant(self, value):
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def add_case(self, folder, model):
        node, data = model.graph.node[0], folder / "test_data_set_0"
        names = {"": ""}
        for number, source in enumerate(model.graph.input):
            value = read_tensor(data / f"input_{number}.pb")
            names[source.name] = self.constant(value)
            can_vary = (
                value.dtype == np.float32 and value.size > 0 and (number == 0 or node.op_type in WITH_TWO_TENSORS)
            )
            if self.is_computed and can_vary:
                names[source.name] = self.add("Add", names[source.name], self.zero)
        node.input[:] = [names[name] for name in node.input]
        node.output[:] = [f"{folder.name}/{name}" for name in node.output]
        node.name = folder.name
        self.nodes.append(node)

        # The later results of a norm are its statistics, which only ONNX's training needs.
        for number, result in enumerate(node.output[:1] if "Normalization" in node.op_type else node.output):
            expected = read_tensor(data / f"output_{number}.pb")
            if node.op_type == "QuantizeLinear":
                result = self.add("DequantizeLinear", result, self.constant(np.float32(1)))
            floats = self.add("Cast", result, to=TensorProto.FLOAT)
            self.logits.append(self.add("Flatten", floats, axis=0))
            self.expected.append((folder.name, expected))

    def check(self, folder, operator_set):
        logits = self.add("Concat", *self.logits, axis=1)
        source = helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, 4, 4])
        graph = helper.make_graph(self.nodes, "", [source], [onnx.ValueInfoProto(name=logits)], self.constants)
        onnx.save(
            helper.make_model(graph, opset_imports=[helper.make_opsetid("", operator_set)]), folder / "model.onnx"
        )
        sizes = [1] + [expected.size for _, expected in self.expected]
        flags = [f"--model={folder / 'model.onnx'}", f"--data_dir={folder / 'data'}", f"--num_classes={sum(sizes)}"]
        last_picture = our_logits(folder, *flags, *PREPROCESSING, "--kernels=library", "--batch_size=4")[-1]
        for (name, expected), ours in zip(self.expected, np.split(last_picture, np.cumsum(sizes))[1:], strict=False):
            np.testing.assert_allclose(ours, expected.ravel().astype(np.float64), rtol=1e-3, atol=1e-6, err_msg=name)


@pytest.mark.parametrize("operator", OPERATORS)
def test_node_tests(tmp_path, operator):
    assert CASES[operator]
    write_pictures(tmp_path / "data", 4, 4)
    for is_computed in [False] if operator in ONLY_ON_CONSTANTS else [False, True]:
        classifiers = collections.defaultdict(lambda is_computed=is_computed: Classifier(is_computed))
        for folder, model in CASES[operator]:
            classifiers[max(model.opset_import[0].version, 7)].add_case(folder, onnx.load(folder / "model.onnx"))
        for operator_set, classifier in classifiers.items():
            classifier.check(tmp_path, operator_set)
