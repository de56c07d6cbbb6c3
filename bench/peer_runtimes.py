"""One timed run of an ONNX file in OpenVINO or ONNX Runtime. Prints its result as JSON.

Each runs one batch at a time on all threads, as cnnbench does, with all of its graph optimisations.
"""

import argparse
import json
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from runs import peak_resident_bytes

# The shape of the input, and a function that infers.
Loaded = tuple[list[int], Callable[[object], Any]]


def import_openvino() -> Any:
    """Each runtime is imported alone, so that the peak memory is its own."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # Without it, no usage statistics are sent.
    import openvino

    return openvino


def load_in_openvino(file: str, threads: int, batch: int) -> Loaded:
    core = import_openvino().Core()
    graph = core.read_model(file)
    graph.reshape([batch, *(axis.get_length() for axis in graph.input().partial_shape[1:])])
    # Without the hint, it would take bf16 where the CPU has that.
    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads}
    model = core.compile_model(graph, "CPU", settings | {"ENABLE_HYPER_THREADING": True})
    request = model.create_infer_request()
    return list(model.input().shape), lambda images: request.infer(images, share_inputs=True, share_outputs=True)


def load_in_onnxruntime(file: str, threads: int, batch: int) -> Loaded:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    session = onnxruntime.InferenceSession(file, options)
    return [batch, *session.get_inputs()[0].shape[1:]], lambda images: session.run(None, {"images": images})


def main() -> None:
    loaders = {"OpenVINO": load_in_openvino, "ONNX Runtime": load_in_onnxruntime}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runtime", choices=loaders)
    parser.add_argument("file")
    for name in ("num_intra_threads", "batch_size", "num_warmup_batches", "num_batches"):
        parser.add_argument(f"--{name}", type=int, required=True)
    flags, _ = parser.parse_known_args()  # The file holds what the other flags say.

    shape, infer = loaders[flags.runtime](flags.file, flags.num_intra_threads, flags.batch_size)
    images = np.random.default_rng(1).standard_normal(shape, np.float32)
    for _step in range(flags.num_warmup_batches):
        infer(images)
    start = time.perf_counter()
    for _step in range(flags.num_batches):
        infer(images)
    rate = flags.num_batches * shape[0] / (time.perf_counter() - start)
    print(json.dumps({"images_per_sec": rate, "peak_bytes": peak_resident_bytes()}))


if __name__ == "__main__":
    main()
