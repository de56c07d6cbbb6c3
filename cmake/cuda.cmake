# Sets CNNBENCH_HAS_CUDA where the CUDA toolkit and cuDNN 9 are found, and defines the target cudnn.
# CUDAToolkit_ROOT and CUDNN_ROOT say where else to look.
option(CNNBENCH_CUDA "Build the NVIDIA back end if nvcc and cuDNN are found" ON)
if(CNNBENCH_CUDA)
  find_package(CUDAToolkit 12.4 QUIET)
endif()
if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE)
  return()
endif()

# The toolchain's compiler does not search the system's folders. NVIDIA's wheels have only the versioned name.
set(roots ${CUDNN_ROOT} $ENV{CUDNN_ROOT} ${CUDAToolkit_LIBRARY_ROOT} ${CUDAToolkit_TARGET_DIR} /usr)
set(triple ${CMAKE_SYSTEM_PROCESSOR}-linux-gnu)
find_path(CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${roots} PATH_SUFFIXES include include/${triple})
find_library(CUDNN_LIBRARY libcudnn.so.9 HINTS ${roots} PATH_SUFFIXES lib lib64 lib/${triple})
if(NOT CUDNN_INCLUDE_DIR OR NOT CUDNN_LIBRARY)
  return()
endif()

file(STRINGS ${CUDNN_INCLUDE_DIR}/cudnn_graph.h newest_name REGEX CUDNN_BEHAVIOR_NOTE_CUBLASLT_DEPENDENCY)
if(NOT newest_name)
  message(WARNING "Leaving out the NVIDIA back end: the cuDNN in ${CUDNN_INCLUDE_DIR} is older than 9.15.")
  return()
endif()

# Links to its headers alone, as their folder may hold the system's C library too.
file(GLOB headers ${CUDNN_INCLUDE_DIR}/cudnn*.h)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/cudnn)
foreach(header ${headers})
  cmake_path(GET header FILENAME name)
  file(CREATE_LINK ${header} ${PROJECT_BINARY_DIR}/cudnn/${name} SYMBOLIC)
endforeach()
add_library(cudnn SHARED IMPORTED)
set_target_properties(cudnn PROPERTIES IMPORTED_LOCATION ${CUDNN_LIBRARY} IMPORTED_SONAME libcudnn.so.9)
target_include_directories(cudnn INTERFACE ${PROJECT_BINARY_DIR}/cudnn ${CUDAToolkit_INCLUDE_DIRS})
set(CNNBENCH_HAS_CUDA ON)
