name: cnnbench-usage
channels:
  - conda-forge
  - nodefaults
dependencies:
  - actionlint=1
  - curl
  - etcd=3
  - kubernetes-client=1.34
  - kubernetes-server=1.34
  - openssl
  - junitparser=4
  - pytest
  - pyyaml
  - pip
  - pip:
      - reframe-hpc==4.10.* # conda-forge has no package of it.
