# The host's side, which the tests also link with an emulated GPU.
add_library(cuda_host OBJECT EXCLUDE_FROM_ALL
  attention.cpp convolution.cpp cublaslt.cpp cuda_backend.cpp descriptor.cpp engines.cpp fused_convolution.cpp
  module.cpp nccl.cpp operations.cpp runtime.cpp transfers.cpp)
target_link_libraries(cuda_host PUBLIC cnnbench_backend cudnn)

# The kernels of pooling and batch norm are a library of their own, so that a test can read their machine code.
set(norm_kernels depthwise.cu norm_pooling.cu normalization.cu pooling.cu residual_norm.cu)
set(other_kernels channels.cu elementwise.cu excitation.cu fused_attention.cu heads.cu layer_norm.cu loss.cu packing.cu
                  primitives.cu update.cu)
list(TRANSFORM norm_kernels PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/kernels/)
list(TRANSFORM other_kernels PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/kernels/)
set(CNNBENCH_CUDA_KERNELS ${norm_kernels} ${other_kernels} CACHE INTERNAL "")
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

# Machine code for each generation from Turing to Blackwell, and PTX for what comes after.
set(machines sm_80,sm_86,sm_89,sm_90)
if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
  string(APPEND machines ,sm_100,sm_120)
endif()
foreach(name norm_kernels other_kernels)
  add_library(cuda_${name} OBJECT ${${name}})
  target_link_libraries(cuda_${name} PRIVATE cnnbench_backend cudnn)
  set_target_properties(cuda_${name} PROPERTIES CUDA_STANDARD 20 CUDA_VISIBILITY_PRESET hidden)
  # Denormals are flushed, as on the CPU. With warnings as errors, a spill fails the build.
  target_compile_options(cuda_${name} PRIVATE
    --generate-code=arch=compute_75,code=sm_75 "--generate-code=arch=compute_80,code=[${machines},compute_80]"
    --expt-relaxed-constexpr --extended-lambda --ftz=true --ptxas-options=--warn-on-spills --threads=4)
endforeach()

add_library(cnnbench_cuda MODULE)
target_link_libraries(cnnbench_cuda PRIVATE cuda_host cublaslt_loader cuda_norm_kernels cuda_other_kernels)
set_target_properties(cnnbench_cuda PROPERTIES
  LINKER_LANGUAGE CUDA CUDA_RUNTIME_LIBRARY Static LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} INSTALL_RPATH $ORIGIN)
target_link_options(cnnbench_cuda PRIVATE LINKER:--no-undefined)
