name: cnnbench-interop
channels:
  - conda-forge
  - nodefaults
dependencies:
  - pytorch-cpu=2.13
  - torchvision
  - google-crc32c
  - huggingface_hub
  - onnx
  - onnxruntime
  - safetensors
  - tensorboard
  - setuptools<81 # For tensorboard.
  - pytest
