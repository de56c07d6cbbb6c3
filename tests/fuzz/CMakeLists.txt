add_executable(fuzz main.cpp parsers.cpp ../support/onnx_text.cpp)
# libonnx's parser uses the name MAP_TYPE, which <sys/mman.h> defines as a macro.
set_source_files_properties(../support/onnx_text.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(fuzz PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_compile_definitions(fuzz PRIVATE FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
target_link_libraries(fuzz PRIVATE
  cnnbench_data cnnbench_hub cnnbench_importer ${onnx_libraries} nlohmann_json::nlohmann_json Snappy::snappy -fsanitize=fuzzer)

foreach(parser records examples pickles safetensors labels timm_configs tars snappy pictures onnx)
  set(corpus ${CMAKE_CURRENT_BINARY_DIR}/corpus/${parser})
  add_test(NAME Fuzz.${parser} COMMAND sh -c "rm -rf \"$1\" && \"$0\" -seed=1 -runs=30000 \"$1\"" $<TARGET_FILE:fuzz> ${corpus})
  set_tests_properties(Fuzz.${parser} PROPERTIES ENVIRONMENT ASAN_OPTIONS=detect_container_overflow=0)
endforeach()
