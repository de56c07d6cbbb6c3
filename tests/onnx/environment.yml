name: cnnbench-onnx
channels:
  - conda-forge
  - nodefaults
dependencies:
  - google-crc32c
  - numpy
  - onnx
  - onnxruntime=*=*cpu*
  - pillow
  - pytest
  - safetensors
