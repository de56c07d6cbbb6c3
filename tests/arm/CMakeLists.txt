# Cross-compiles our own CPU kernels and the reference for 64-bit Arm, and compares them in an emulator.
# ./dev test arm runs this. It needs no library that is built for Arm, only the headers in HEADERS.
cmake_minimum_required(VERSION 3.29)
project(cnnbench_on_arm LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(src ${PROJECT_SOURCE_DIR}/../../src)
include(${src}/../cmake/highway.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${src}/ops/*.cpp ${src}/graph/*.cpp ${src}/backend/cpu/*.cpp)
list(REMOVE_ITEM sources ${src}/backend/cpu/cpu_backend.cpp)
foreach(name base/cores base/parallel base/random base/tensor_type base/text backend/backend backend/candidates
             backend/executor backend/program backend/store backend/reference/reference check/cases check/evaluate
             check/fusion_trials check/int8_trials check/trials)
  list(APPEND sources ${src}/${name}.cpp)
endforeach()
foreach(source ${sources})
  file(STRINGS ${source} includes_itself REGEX foreach_target)
  cmake_path(GET source PARENT_PATH folder)
  string(REGEX MATCH "src/([a-z]+)" layer ${folder})
  if(NOT includes_itself)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${CMAKE_MATCH_1})
  endif()
endforeach()

add_executable(kernels_on_arm main.cpp stand_ins.cpp ${sources})
set_target_properties(kernels_on_arm PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
target_include_directories(kernels_on_arm PRIVATE ${src})
target_include_directories(kernels_on_arm SYSTEM PRIVATE ${HEADERS})
target_compile_definitions(kernels_on_arm PRIVATE ${highway_targets} FMT_HEADER_ONLY NDEBUG CNNBENCH_VERSION="")
target_compile_options(kernels_on_arm PRIVATE -O3 -Wall -Wextra -Wno-missing-field-initializers -Wno-psabi -Werror
                                              -fopenmp -ffunction-sections)
# This drops the functions that need other libraries.
target_link_options(kernels_on_arm PRIVATE -fopenmp -Wl,--gc-sections)

cmake_path(GET CMAKE_CXX_COMPILER PARENT_PATH bin)
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-sysroot OUTPUT_VARIABLE sysroot OUTPUT_STRIP_TRAILING_WHITESPACE)
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libgomp.so OUTPUT_VARIABLE openmp)
cmake_path(GET openmp PARENT_PATH runtime)
target_link_options(kernels_on_arm PRIVATE -Wl,-rpath,${runtime})

# One core is that of Graviton 2. The other has bf16, as later Gravitons and Grace do.
enable_testing()
foreach(case "neoverse-n1;NEON_WITHOUT_AES" "neoverse-n2;NEON_BF16")
  list(POP_FRONT case cpu)
  add_test(NAME ${case} COMMAND ${bin}/qemu-execve-aarch64 -L ${sysroot} -cpu ${cpu} kernels_on_arm ${case})
endforeach()
