# add_layer(NAME SOURCES file... [USES target...] [PRIVATELY_USES target...])
#
# One folder of src/ as the library cnnbench_NAME. Its include path holds a link to that folder alone, so including a
# header of a layer that it does not use fails to compile.
function(add_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES;PRIVATELY_USES")
  set(include_dir ${PROJECT_BINARY_DIR}/include/${name})
  file(MAKE_DIRECTORY ${include_dir})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/src/${name} ${include_dir}/${name} SYMBOLIC)

  list(TRANSFORM arg_SOURCES PREPEND ${name}/)
  add_library(cnnbench_${name} STATIC EXCLUDE_FROM_ALL ${arg_SOURCES})
  target_include_directories(cnnbench_${name} PUBLIC ${include_dir})
  target_link_libraries(cnnbench_${name} PUBLIC ${arg_USES} PRIVATE ${arg_PRIVATELY_USES})
endfunction()

# All that must exist before clang-tidy can parse the sources.
add_custom_target(generated_sources)

# add_proto(NAME FILE [SERVICES]): the library NAME_proto, whose headers are "NAME.pb.h" and "NAME.grpc.pb.h".
function(add_proto name file)
  set(folder ${PROJECT_BINARY_DIR}/generated/${name})
  file(MAKE_DIRECTORY ${folder})
  add_library(${name}_proto STATIC EXCLUDE_FROM_ALL)
  protobuf_generate(TARGET ${name}_proto PROTOS ${file} APPEND_PATH PROTOC_OUT_DIR ${folder})
  if(SERVICES IN_LIST ARGN)
    protobuf_generate(TARGET ${name}_proto PROTOS ${file} APPEND_PATH PROTOC_OUT_DIR ${folder} LANGUAGE grpc
      GENERATE_EXTENSIONS .grpc.pb.h .grpc.pb.cc PLUGIN "protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>")
    target_link_libraries(${name}_proto PUBLIC gRPC::grpc++)
  endif()
  target_include_directories(${name}_proto SYSTEM PUBLIC ${folder})
  target_compile_options(${name}_proto PRIVATE -w)
  # Not the lite library, which must not be loaded beside the full one that gRPC needs.
  target_link_libraries(${name}_proto PUBLIC protobuf::libprotobuf)
  add_dependencies(generated_sources ${name}_proto)
endfunction()

# embed_text(LAYER FILE): lets the layer include "FILE.inc", which is that file of its folder as a string literal.
function(embed_text layer file)
  set(source ${PROJECT_SOURCE_DIR}/src/${layer}/${file})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(READ ${source} text)
  cmake_path(GET file FILENAME name)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/${layer}/${name}.inc CONTENT "R\"text(@text@)text\"" @ONLY)
  target_include_directories(cnnbench_${layer} PRIVATE ${PROJECT_BINARY_DIR}/generated/${layer})
endfunction()
