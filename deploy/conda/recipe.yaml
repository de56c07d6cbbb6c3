# rattler-build build --recipe deploy/conda/recipe.yaml --channel conda-forge
# The package is for CPUs. Keep its versions as in environment.yml, and its own as in CMakeLists.txt.
package:
  name: cnnbench
  version: 0.3.0

source:
  path: ../..

build:
  script:
    - >-
      cmake -B build/conda -G Ninja $CMAKE_ARGS -D CMAKE_INSTALL_PREFIX=$PREFIX -D CMAKE_PREFIX_PATH=$PREFIX
      -D CMAKE_UNITY_BUILD=ON -D BUILD_TESTING=OFF -D CNNBENCH_CUDA=OFF
    - cmake --build build/conda --parallel $CPU_COUNT --target install

requirements:
  build:
    - gxx_${{ target_platform }} 14.*
    - sysroot_${{ target_platform }} 2.28.*
    - cmake 4.*
    - ninja 1.*
  host:
    - onednn 3.13.* omp*
    - libhwy 1.4.*
    - libhwloc 2.*
    - libboost-headers 1.91.*
    - libabseil 20260526.*
    - libprotobuf 7.35.*
    - libgrpc 1.82.*
    - libonnx 1.22.*
    - libcurl 8.*
    - openssl 3.*
    - openmpi 5.*
    - libjpeg-turbo 3.*
    - libpng 1.6.*
    - libwebp-base 1.*
    - libtiff 4.7.*
    - giflib 5.2.*
    - leptonica 1.87.*
    - libexif 0.6.*
    - libarchive 3.8.*
    - libparquet 25.*
    - snappy 1.2.*
    - zlib 1.3.*
    - libmatio 1.5.*
    - libiconv 1.*
    - fmt 12.*
    - indicators 2.3.*
    - nlohmann_json 3.12.*
    - re2
  run:
    - onednn 3.13.* omp*
    - libgomp

tests:
  - script:
      - cnnbench check --model=lenet
      - cnnbench launch -np 2 --model=lenet --num_batches=1

about:
  summary: Trains image classifiers and measures how fast. The native successor of tf_cnn_benchmarks.
  license: Apache-2.0
  license_file: LICENSE
