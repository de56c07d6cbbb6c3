"""Turns a float ONNX file into int8 with each runtime's own tool. As a program, it calibrates on noise."""

import argparse
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from peer_runtimes import import_openvino, load_in_onnxruntime


def quantize_with_nncf(file: Path, batches: list[Any]) -> Path:
    """These are NNCF's defaults, which include bias correction."""
    openvino = import_openvino()
    import nncf

    nncf.set_log_level(logging.ERROR)
    model = nncf.quantize(openvino.Core().read_model(file), nncf.Dataset(batches), subset_size=len(batches))
    openvino.save_model(model, result := file.with_suffix(".nncf.xml"), compress_to_fp16=False)
    return result


def quantize_with_onnxruntime(file: Path, batches: list[Any]) -> Path:
    """Unsigned activations and signed weights are its fastest form on x86. 7-bit weights cannot saturate."""
    from onnxruntime import quantization

    class Reader:
        feeds = ({"images": batch} for batch in batches)

        def get_next(self) -> dict[str, Any] | None:
            return next(self.feeds, None)

    result = file.with_suffix(".ort.onnx")
    quantization.quant_pre_process(file, result, skip_symbolic_shape=True)
    unsigned = quantization.QuantType.QUInt8
    quantization.quantize_static(
        result, result, Reader(), per_channel=True, reduce_range=True, activation_type=unsigned
    )
    return result


QUANTIZERS: dict[str, Callable[[Path, list[Any]], Path]] = {
    "OpenVINO": quantize_with_nncf,
    "ONNX Runtime": quantize_with_onnxruntime,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runtime", choices=QUANTIZERS)
    parser.add_argument("file", type=Path)
    parser.add_argument("--batch_size", type=int, required=True)
    flags, _ = parser.parse_known_args()
    shape, _ = load_in_onnxruntime(str(flags.file), 1, flags.batch_size)
    print(QUANTIZERS[flags.runtime](flags.file, [np.random.default_rng(1).standard_normal(shape, np.float32)]))


if __name__ == "__main__":
    main()
