# The host's side, which the tests also link with an emulated GPU.
add_library(cuda_host OBJECT EXCLUDE_FROM_ALL
  attention.cpp convolution.cpp cublaslt.cpp cuda_backend.cpp descriptor.cpp engines.cpp fused_convolution.cpp
  module.cpp nccl.cpp operations.cpp runtime.cpp)
target_link_libraries(cuda_host PUBLIC cnnbench_backend cudnn)

set(kernels
  channels.cu elementwise.cu excitation.cu heads.cu layer_norm.cu loss.cu normalization.cu packing.cu pooling.cu
  primitives.cu update.cu)
list(TRANSFORM kernels PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/kernels/)
set(CNNBENCH_CUDA_KERNELS ${kernels} CACHE INTERNAL "")
if(CNNBENCH_SANITIZE)
  return()
endif()

set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER})
set(CMAKE_CUDA_ARCHITECTURES OFF)
set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
enable_language(CUDA)

# The emulated GPU replaces this file with its own cuBLASLt.
add_library(cublaslt_loader OBJECT cublaslt_loader.cpp)
target_link_libraries(cublaslt_loader PRIVATE cnnbench_backend cudnn)

add_library(cnnbench_cuda MODULE ${kernels})
target_link_libraries(cnnbench_cuda PRIVATE cuda_host cublaslt_loader)
set_target_properties(cnnbench_cuda PROPERTIES
  CUDA_STANDARD 20 CUDA_RUNTIME_LIBRARY Static CUDA_VISIBILITY_PRESET hidden
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} INSTALL_RPATH $ORIGIN)
# Machine code for Ampere and Hopper, and PTX for what comes after. With warnings as errors, a spill fails the build.
target_compile_options(cnnbench_cuda PRIVATE
  "--generate-code=arch=compute_80,code=[sm_80,sm_90,compute_80]" --expt-relaxed-constexpr --extended-lambda
  --ptxas-options=--warn-on-spills)
target_link_options(cnnbench_cuda PRIVATE LINKER:--no-undefined)
