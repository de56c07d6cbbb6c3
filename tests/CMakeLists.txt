find_package(GTest CONFIG REQUIRED)
find_package(rapidcheck CONFIG REQUIRED)
include(GoogleTest)

add_library(test_support STATIC support/files.cpp support/main.cpp)
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(test_support PUBLIC FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
target_link_libraries(test_support PUBLIC cnnbench_base GTest::gmock rapidcheck nlohmann_json::nlohmann_json)

# Property tests are seeded. The prebuilt protobuf is not instrumented, which ASan would take for container overflows.
set(environment "RC_PARAMS=seed=1" "ASAN_OPTIONS=detect_container_overflow=0")
if(CNNBENCH_SANITIZE STREQUAL thread)
  # OpenMP's library is not instrumented either, so its threads would look like races.
  list(APPEND environment "OMP_THREAD_LIMIT=1" "TSAN_OPTIONS=halt_on_error=1")
endif()

set(emulator "")
if(CNNBENCH_HAS_CUDA)
  add_subdirectory(emulator)
  set(emulator ${CMAKE_CURRENT_BINARY_DIR}/emulator)
  add_dependencies(test_support emulated_gpu)
endif()
target_compile_definitions(test_support PUBLIC EMULATOR="${emulator}")

function(add_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE test_support ${arg_USES})
  set_target_properties(${name} PROPERTIES
    TEST_LAUNCHER "${CMAKE_COMMAND};-E;env;${environment}" BUILD_RPATH ${PROJECT_BINARY_DIR})
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES PROPERTIES TIMEOUT 900 LABELS ${name})
endfunction()

set(thread_tests backend/streams_test.cpp comm/team_test.cpp comm/watchdog_test.cpp data/loader_test.cpp)
if(CNNBENCH_SANITIZE STREQUAL thread)
  # It compiles only the files that it needs. The back ends would take minutes, and the prebuilt gRPC does not link.
  set(tested backend/cpu/streams.cpp comm/thread_team.cpp comm/traffic.cpp comm/watchdog.cpp)
  list(TRANSFORM tested PREPEND ${PROJECT_SOURCE_DIR}/src/)
  add_tests(thread_tests SOURCES ${thread_tests} ${tested} USES cnnbench_data)
  target_include_directories(thread_tests PRIVATE ${PROJECT_SOURCE_DIR}/src)
  return()
endif()

# These need no program and no large model, so they also run under ASan.
add_tests(core_tests
  SOURCES support/fake_hub.cpp support/graphs.cpp support/host_lists.cpp ${thread_tests}
          base/base_test.cpp base/file_test.cpp device/sensors_test.cpp graph/graph_test.cpp graph/memory_plan_test.cpp
          backend/attention_test.cpp backend/convolution_test.cpp backend/kernel_test.cpp
          backend/program_test.cpp backend/training_ops_test.cpp
          backend/cuda/kernel_test.cpp backend/xpu/kernel_test.cpp comm/server_test.cpp comm/traffic_test.cpp
          job/placement_test.cpp data/cifar_test.cpp data/class_folders_test.cpp data/convert_test.cpp
          data/flowers_test.cpp data/label_table_test.cpp data/picture_test.cpp data/preprocess_test.cpp
          data/source_test.cpp results/results_test.cpp results/statistics_test.cpp report/inputs_test.cpp
          step/schedule_test.cpp step/step_test.cpp checkpoint/safetensors_test.cpp data/imagenet_test.cpp
          hub/hub_model_test.cpp hub/timm_config_test.cpp data/containers_test.cpp data/layout_test.cpp
          data/trivial_augment_test.cpp report/latency_test.cpp report/rounds_test.cpp verify/verify_test.cpp
          backend/int8_test.cpp importer/tensor_test.cpp
  USES cnnbench_check cnnbench_checkpoint cnnbench_hub cnnbench_importer cnnbench_verify cluster_proto re2::re2 Snappy::snappy)
add_dependencies(core_tests cnnbench_parquet)

if(NOT CNNBENCH_SANITIZE)
  # oneDNN fixes its instruction set once in a process. Each of these is an upper limit.
  foreach(isa SSE41 AVX2 AVX512_CORE AVX512_CORE_BF16)
    add_test(NAME Kernels.WithOneDnnUpTo${isa} COMMAND core_tests --gtest_filter=*KernelsMatchTheReference*)
    set_tests_properties(Kernels.WithOneDnnUpTo${isa} PROPERTIES ENVIRONMENT ONEDNN_MAX_CPU_ISA=${isa})
  endforeach()

  add_tests(product_tests
    SOURCES support/fake_hub.cpp support/host_lists.cpp support/jobs.cpp support/process.cpp support/slow_link.cpp
            accept/file_barrier_test.cpp accept/judge_test.cpp backend/cuda/model_test.cpp backend/cuda/run_test.cpp
            backend/xpu/run_test.cpp cli/accept_test.cpp cli/addresses_test.cpp cli/checkpoint_test.cpp
            cli/data_test.cpp cli/evaluation_test.cpp cli/faults_test.cpp cli/flags_test.cpp cli/gate_test.cpp
            cli/modes_test.cpp cli/refusal_test.cpp cli/released_test.cpp cli/run_test.cpp cli/stopping_test.cpp
            cli/suite_test.cpp cli/verdict_test.cpp fuzz/parsers.cpp fuzz/parsers_test.cpp models/model_test.cpp
            cli/classify_test.cpp cli/fine_tuning_test.cpp cli/pretrained_test.cpp models/training_test.cpp run/plan_test.cpp
            cli/int8_test.cpp cli/onnx_test.cpp cli/topology_test.cpp support/onnx_text.cpp
    USES cnnbench_cli cluster_proto ${onnx_libraries} re2::re2 Snappy::snappy)
  add_library(made_up_names MODULE support/made_up_names.cpp)
  target_link_libraries(made_up_names PRIVATE ${CMAKE_DL_LIBS})
  find_program(OPENSSL openssl REQUIRED)
  target_compile_definitions(product_tests PRIVATE
    OPENSSL="${OPENSSL}" PROGRAM="$<TARGET_FILE:cnnbench>" RESOLVER="$<TARGET_FILE:made_up_names>"
    SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  add_dependencies(product_tests cnnbench made_up_names)
  if(CNNBENCH_HAS_CUDA)
    target_sources(product_tests PRIVATE backend/cuda/cost_test.cpp)
    target_compile_definitions(product_tests PRIVATE NORM_KERNELS="$<JOIN:$<TARGET_OBJECTS:cuda_norm_kernels>,:>")
    add_dependencies(product_tests cuda_norm_kernels plan)
  endif()
endif()
