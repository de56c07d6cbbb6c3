# The NVIDIA back end on an emulated GPU, under the real module's name. See emulator.h.
set_source_files_properties(${CNNBENCH_CUDA_KERNELS} PROPERTIES LANGUAGE CXX)
add_library(emulated_gpu MODULE cublaslt.cpp cudnn.cpp interpreter.cpp runtime.cpp ${CNNBENCH_CUDA_KERNELS})
set_target_properties(emulated_gpu PROPERTIES OUTPUT_NAME cnnbench_cuda)
target_include_directories(emulated_gpu PRIVATE ..)
target_compile_definitions(emulated_gpu PRIVATE PROFILES="${PROJECT_SOURCE_DIR}/tests/fixtures/gpus")
target_compile_options(emulated_gpu PRIVATE $<$<CONFIG:Release>:-O1>)
target_link_libraries(emulated_gpu PRIVATE cuda_host DNNL::dnnl)
foreach(call Create Destroy SetStream BackendCreateDescriptor BackendDestroyDescriptor BackendSetAttribute
             BackendGetAttribute BackendFinalize BackendExecute)
  target_link_options(emulated_gpu PRIVATE LINKER:--wrap=cudnn${call})
endforeach()

# What ./dev bench --plan runs.
if(NOT CNNBENCH_SANITIZE)
  add_executable(plan ${PROJECT_SOURCE_DIR}/bench/plan.cpp)
  target_include_directories(plan PRIVATE ..)
  target_compile_definitions(plan PRIVATE
    EMULATOR="${CMAKE_CURRENT_BINARY_DIR}" PROFILES="${PROJECT_SOURCE_DIR}/tests/fixtures/gpus")
  target_link_libraries(plan PRIVATE cnnbench_run ${CMAKE_DL_LIBS})
  add_dependencies(plan emulated_gpu)
endif()

find_file(NCCL_HEADER nccl.h PATHS ${CUDAToolkit_INCLUDE_DIRS} NO_DEFAULT_PATH)
if(NCCL_HEADER AND NOT CNNBENCH_SANITIZE)
  add_library(emulated_nccl SHARED nccl.cpp)
  set_target_properties(emulated_nccl PROPERTIES OUTPUT_NAME nccl SOVERSION 2 CXX_VISIBILITY_PRESET default)
  target_include_directories(emulated_nccl SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_include_directories(emulated_nccl PRIVATE ..)
  target_compile_definitions(emulated_nccl PRIVATE MODULE="${CMAKE_CURRENT_BINARY_DIR}/libcnnbench_cuda.so")
  target_link_libraries(emulated_nccl PRIVATE ${CMAKE_DL_LIBS})
  add_dependencies(emulated_gpu emulated_nccl)
endif()

add_library(emulated_nvml SHARED nvml.cpp)
set_target_properties(emulated_nvml PROPERTIES
  OUTPUT_NAME nvidia-ml SOVERSION 1 CXX_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY nvml)
target_include_directories(emulated_nvml PRIVATE ${PROJECT_BINARY_DIR}/include/base)
add_dependencies(emulated_gpu emulated_nvml)
