name: cnnbench-peer
channels:
  - conda-forge
  - nodefaults
dependencies:
  - pytorch-cpu=2.13
  - torchvision
  - timm=1.0
  - gperftools
  - pyarrow
  - onnx
  - onnxruntime=*=*cpu*
  - pip
  - pip:
      - openvino==2026.5.* # conda-forge has no Python package of it.
      - nncf==3.4.*
