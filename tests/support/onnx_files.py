"""Runs an ONNX file in cnnbench and in ONNX Runtime, on the same pictures."""

import numpy as np
import onnxruntime
from logits import our_logits, write_pictures

# Pictures of the model's own size then arrive as 4 * byte / 255 - 2.
PREPROCESSING = ["--mean=0.5", "--std=0.25", "--crop_fraction=1"]


def session_of(file):
    """Without optimisations it runs each node as ONNX defines it, and no int8 sum saturates."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(file, options)


def images_for(session, folder):
    shape = session.get_inputs()[0].shape
    images = (4 * np.stack(write_pictures(folder, shape[2], shape[2])).astype(np.float32) / 255) - 2
    return images if shape[3] == 3 else images.transpose(0, 3, 1, 2)


def both_logits(folder, file, *flags):
    """Returns ours and ONNX Runtime's. The pictures stay in the folder `data`."""
    session = session_of(file)
    (source,) = session.get_inputs()
    images = images_for(session, folder / "data")
    batch = source.shape[0] if isinstance(source.shape[0], int) else 1
    theirs = np.concatenate([session.run(None, {source.name: part})[0] for part in np.split(images, 4 // batch)])
    theirs = theirs.reshape(4, -1)
    task = [f"--model={file}", f"--data_dir={folder / 'data'}", f"--num_classes={theirs.shape[1]}", *PREPROCESSING]
    return our_logits(folder, *task, "--kernels=library", *flags), theirs


def assert_close(ours, theirs, share=1e-3):
    error, largest = np.abs(ours - theirs).max(), np.abs(theirs).max()
    change = np.abs(theirs - theirs[0]).max()
    print(f"off by {error / largest:.1e} of the largest logit; the pictures differ by {change / largest:.1e}")
    assert error <= share * largest
    assert error < 0.5 * change, "the logits must depend on the picture"
