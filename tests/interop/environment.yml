name: cnnbench-interop
channels:
  - conda-forge
  - nodefaults
dependencies:
  - pytorch-cpu=2.13
  - torchvision
  - timm=1.0
  - huggingface_hub
  - onnx
  - onnxruntime=*=*cpu*
  - safetensors
  - tensorboard
  - setuptools<81 # For tensorboard.
  - pytest
  - pip
  - pip: # conda-forge's pyarrow and tensorboard need different versions of gRPC.
      - datasets
      - onnxscript # conda-forge's is too old for PyTorch's exporter.
      - webdataset
