"""Stands in for the program: runs it with the same words, but on small pictures, for few steps and on this host."""

import os
import re
import sys

NO_RUN = {
    "classify",
    "compare",
    "quantize",
    "report",
    "predict",
    "data",
    "export",
    "info",
    "completion",
    "allreduce",
    "--help",
    "--version",
}
SHORTER = {
    r"(--num_gpus=)\d+": r"\g<1>2",
    r"(--gradient_accumulation_steps=)\d+": r"\g<1>2",
    r"^16$": "2",
    r"^a:8,b:8$": "localhost:2",
    r"(--duration=)\w+": r"\g<1>1s",
    r"(--batch_size=)32,max": r"\g<1>1,2",
    r"resnet50,vgg16": "resnet50,trivial",
    r"--num_epochs=\d+": "--num_batches=2",
    r"\b[ab]:5000\d": lambda match: os.environ["ADDRESS_" + match[0].replace(":", "_")],
}

words = sys.argv[1:]
for pattern, replacement in SHORTER.items():
    words = [re.sub(pattern, replacement, word) for word in words]
if "check" in words:
    words.append("--model=lenet")
elif "accept" in words:
    words += ["--model=lenet", "--duration=1s", "--fail_below=0"]
elif "allreduce" in words:
    words.append("--max_bytes=65536")
elif not NO_RUN & set(words):
    is_sweep = "--preset=quick" in words or "--batch_size=1,2" in words
    words += ["--num_batches=2", "--num_warmup_batches=0"] + ["--batch_size=2"] * (not is_sweep)
    words += ["--kernels=library"] + ["--repeats=1"] * ("suite" in words)
    words += ["--image_size=64"] * (not any("cifar10" in word or "paddle" in word for word in words))
os.execv(os.environ["PROGRAM"], ["cnnbench", *words])
