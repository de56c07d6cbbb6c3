# docker build --target cpu --tag cnnbench:cpu .      The other targets are cuda and xpu.
# Each holds the archive of ./dev package in /opt/cnnbench. Nothing is written there, so Apptainer can run it too.

FROM docker.io/condaforge/miniforge3:latest AS conda

FROM conda AS build-cpu
RUN apt-get update && apt-get install -y --no-install-recommends xz-utils
COPY . /source
RUN /source/dev package && tar xf /source/dist/*.tar.xz -C /opt && mv /opt/cnnbench-* /opt/cnnbench

FROM docker.io/nvidia/cuda:13.0.2-devel-ubuntu24.04 AS build-cuda
COPY --from=conda /opt/conda /opt/conda
ENV PATH=$PATH:/opt/conda/bin CUDNN_ROOT=/opt/wheels/nvidia/cudnn
RUN apt-get update && apt-get install -y --no-install-recommends xz-utils
RUN pip install --no-deps --target /opt/wheels 'nvidia-cudnn-cu13==9.19.*' \
    && echo $CUDNN_ROOT/lib >/etc/ld.so.conf.d/cudnn.conf && ldconfig
COPY . /source
RUN /source/dev package && tar xf /source/dist/*.tar.xz -C /opt && mv /opt/cnnbench-* /opt/cnnbench \
    && test -f /opt/cnnbench/lib/libcnnbench_cuda.so

# conda-forge's oneDNN has no GPU engine.
FROM docker.io/library/ubuntu:24.04 AS build-onednn
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates cmake g++ git make ocl-icd-opencl-dev
RUN git clone --depth 1 --branch v3.13 https://github.com/uxlfoundation/oneDNN.git /onednn \
    && cmake -S /onednn -B /build -D CMAKE_BUILD_TYPE=Release -D ONEDNN_GPU_RUNTIME=OCL -D ONEDNN_BUILD_GRAPH=OFF \
       -D ONEDNN_BUILD_TESTS=OFF -D ONEDNN_BUILD_EXAMPLES=OFF \
    && cmake --build /build --parallel "$(nproc)" && cp -L /build/src/libdnnl.so.3 /

FROM docker.io/nvidia/cuda:13.0.2-runtime-ubuntu24.04 AS cuda
COPY --from=build-cuda /opt/wheels/nvidia/cudnn/lib /opt/cudnn
COPY --from=build-cuda /opt/cnnbench /opt/cnnbench
COPY deploy/container_setup.sh /tmp/
RUN /tmp/container_setup.sh && echo /opt/cudnn >/etc/ld.so.conf.d/cudnn.conf && ldconfig
USER 1000
WORKDIR /home/cnnbench
CMD ["cnnbench", "--help"]

FROM docker.io/library/ubuntu:24.04 AS xpu
COPY --from=build-cpu /opt/cnnbench /opt/cnnbench
COPY --from=build-onednn /libdnnl.so.3 /opt/cnnbench/lib/
COPY deploy/container_setup.sh /tmp/
RUN /tmp/container_setup.sh intel-opencl-icd ocl-icd-libopencl1
USER 1000
WORKDIR /home/cnnbench
CMD ["cnnbench", "--help"]

FROM docker.io/library/debian:12-slim AS cpu
COPY --from=build-cpu /opt/cnnbench /opt/cnnbench
COPY deploy/container_setup.sh /tmp/
RUN /tmp/container_setup.sh
USER 1000
WORKDIR /home/cnnbench
CMD ["cnnbench", "--help"]
