name: cnnbench
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Build
  - gxx=14
  # So that the archive runs on the C library of RHEL 8. Both install on any CPU, and the compiler takes its own.
  - sysroot_linux-64=2.28
  - sysroot_linux-aarch64=2.28
  - cmake=4
  - ninja=1
  - ccache=4
  # Libraries
  - onednn=3.13.*=omp*
  - libhwy=1.4
  - libhwloc=2
  - libboost-headers=1.91
  - libabseil=20260526
  - libprotobuf=7.35
  - libgrpc=1.82 # The version that libparquet needs.
  - libonnx=1.22
  - libcurl=8
  - openssl=3
  - openmpi=5
  - libjpeg-turbo=3
  - libpng=1.6
  - libwebp-base=1
  - libtiff=4.7
  - giflib=5.2
  - leptonica=1.87 # For BMP and PPM.
  - libexif=0.6
  - libarchive=3.8
  - libparquet=25
  - snappy=1.2
  - zlib=1.3
  - libmatio=1.5
  - libiconv=1
  - fmt=12
  - indicators=2.3
  - nlohmann_json=3.12
  - re2
  # Tests and lint. clang-tidy takes its built-in headers from clangxx and compiler-rt.
  - gtest=1.17
  - rapidcheck=2023.4.13
  - clang-tools=22
  - clangxx=22
  - compiler-rt=22
  - shellcheck=0.11
  - ruff=0.16
  - mypy=2.3
