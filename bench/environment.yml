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
