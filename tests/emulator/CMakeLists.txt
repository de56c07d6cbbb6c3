# The NVIDIA back end on an emulated GPU, under the real module's name. See emulator.h.
set_source_files_properties(${CNNBENCH_CUDA_KERNELS} PROPERTIES LANGUAGE CXX)
add_library(emulated_gpu MODULE cudnn.cpp interpreter.cpp runtime.cpp ${CNNBENCH_CUDA_KERNELS})
set_target_properties(emulated_gpu PROPERTIES OUTPUT_NAME cnnbench_cuda)
target_include_directories(emulated_gpu PRIVATE ..)
target_compile_definitions(emulated_gpu PRIVATE PROFILES="${PROJECT_SOURCE_DIR}/tests/fixtures/gpus")
target_compile_options(emulated_gpu PRIVATE $<$<CONFIG:Release>:-O1>)
target_link_libraries(emulated_gpu PRIVATE cuda_host DNNL::dnnl)
foreach(call Create Destroy SetStream BackendCreateDescriptor BackendDestroyDescriptor BackendSetAttribute
             BackendGetAttribute BackendFinalize BackendExecute)
  target_link_options(emulated_gpu PRIVATE LINKER:--wrap=cudnn${call})
endforeach()
