include(${PROJECT_SOURCE_DIR}/cmake/layers.cmake)

add_layer(base
  SOURCES child.cpp cores.cpp cpu_sensors.cpp error.cpp file.cpp gpu_sensors.cpp host.cpp isolation.cpp json.cpp
          parallel.cpp progress.cpp random.cpp record_framing.cpp signals.cpp sleep.cpp spin_governor.cpp
          tensor_type.cpp text.cpp
  USES absl::function_ref absl::strings fmt::fmt nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX
  PRIVATELY_USES absl::crc32c hwy::hwy Iconv::Iconv indicators::indicators ${CMAKE_DL_LIBS})
target_compile_definitions(cnnbench_base PUBLIC CNNBENCH_VERSION="${PROJECT_VERSION}")

add_layer(graph
  SOURCES graph.cpp memory_plan.cpp op.cpp passes.cpp rewrites.cpp window.cpp
          ops/batch_norm.cpp ops/chained.cpp ops/channels.cpp ops/convolution.cpp ops/elementwise.cpp ops/loss.cpp
          ops/pooling.cpp ops/update.cpp
  USES cnnbench_base)

# Each of these includes itself once for each instruction set.
set(highway_sources
    cpu/batch_norm.cpp cpu/ceiling.cpp cpu/channels.cpp cpu/elementwise.cpp cpu/loss.cpp cpu/pooling.cpp cpu/update.cpp
    cpu/conv/convolve.cpp cpu/conv/correlate.cpp cpu/conv/pack_filter.cpp)
add_layer(backend
  SOURCES ceilings.cpp executor.cpp experiment.cpp gpus.cpp program.cpp race.cpp store.cpp tuner.cpp
          check/cases.cpp check/evaluate.cpp check/trials.cpp
          cpu/cpu_backend.cpp cpu/streams.cpp
          cpu/conv/candidates.cpp cpu/conv/pass.cpp cpu/conv/tiling.cpp ${highway_sources}
          onednn/convolution.cpp onednn/device.cpp onednn/onednn.cpp onednn/primitive.cpp
          xpu/layers.cpp xpu/learning.cpp xpu/script.cpp xpu/xpu_backend.cpp
          reference/batch_norm.cpp reference/chained.cpp reference/channels.cpp reference/convolution.cpp
          reference/elementwise.cpp reference/pooling.cpp reference/reference.cpp reference/training.cpp
  USES cnnbench_graph hwy::hwy
  PRIVATELY_USES DNNL::dnnl ${CMAKE_DL_LIBS})
list(TRANSFORM highway_sources PREPEND backend/)
set_source_files_properties(${highway_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# Leaves SSE2, AVX2 and AVX-512 with and without bf16 on x86, and NEON on Arm. The other targets add build time and
# nothing that the kernels use, and the kernels assume that the length of a vector is known as they are compiled.
set(highway_targets "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_AVX3_SPR|HWY_AVX10_2|HWY_ALL_SVE)")
target_compile_definitions(cnnbench_backend PUBLIC ${highway_targets})

if(CNNBENCH_HAS_CUDA)
  add_subdirectory(backend/cuda)
endif()

add_proto(cluster comm/cluster/cluster.proto SERVICES)
add_layer(comm
  SOURCES collectives.cpp job.cpp launcher.cpp placement.cpp roll.cpp sum_trial.cpp terms.cpp thread_team.cpp
          traffic.cpp watchdog.cpp cluster/attendance.cpp cluster/listening.cpp cluster/server.cpp cluster/wire.cpp
          cluster/worker.cpp
  USES cnnbench_backend
  PRIVATELY_USES absl::log_globals cluster_proto ${CMAKE_DL_LIBS})

if(MPI_CXX_FOUND AND NOT CNNBENCH_SANITIZE)
  add_library(cnnbench_mpi MODULE comm/mpi/module.cpp comm/mpi/mpi_team.cpp comm/watchdog.cpp)
  target_include_directories(cnnbench_mpi PRIVATE ${PROJECT_BINARY_DIR}/include/comm)
  target_link_libraries(cnnbench_mpi PRIVATE cnnbench_base MPI::MPI_CXX)
  set_target_properties(cnnbench_mpi PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} UNITY_BUILD OFF)
endif()

add_layer(models
  SOURCES cifar_resnet.cpp densenet.cpp inception.cpp layers.cpp mobilenet.cpp model.cpp plain.cpp resnet.cpp
  USES cnnbench_graph)

add_proto(example data/example.proto)
add_layer(data
  SOURCES blend.cpp cached_source.cpp cifar.cpp class_folders.cpp colour.cpp convert.cpp crop.cpp data_set.cpp
          flowers.cpp jpeg.cpp labels_file.cpp loader.cpp manifest.cpp order.cpp pickle.cpp picture.cpp
          picture_files.cpp png.cpp preprocess.cpp read_ahead.cpp record_source.cpp resize.cpp shard.cpp
          shard_names.cpp source.cpp synthetic.cpp tf_example.cpp unfinished_set.cpp verify.cpp
  USES cnnbench_base
  PRIVATELY_USES example_proto hwy::hwy JPEG::JPEG ${MATIO_LIBRARY} PNG::PNG ZLIB::ZLIB)
set_source_files_properties(data/blend.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_DEFINITIONS ${highway_targets})

add_proto(event results/event.proto)
add_layer(results
  SOURCES benchmark_log.cpp log.cpp prediction.cpp ranks.cpp record.cpp soak.cpp statistics.cpp step_history.cpp
          tensorboard.cpp throughput.cpp trace.cpp verdict.cpp
          read/inputs.cpp read/op_names.cpp read/parse_log.cpp read/parse_record.cpp read/parse_trace.cpp read/setup.cpp
          read/suite_index.cpp compare/axes.cpp compare/pairs.cpp page/charts.cpp page/html_writer.cpp page/text_writers.cpp
          report/op_sections.cpp report/report.cpp report/run_sections.cpp report/speed_sections.cpp
          report/soak_section.cpp report/verdict_section.cpp
          accept/judge.cpp accept/norms.cpp accept/page.cpp accept/records.cpp accept/setups.cpp
  USES cnnbench_base
  PRIVATELY_USES event_proto PNG::PNG re2::re2 ZLIB::ZLIB)
embed_text(results page/page.css)

add_proto(onnx train/onnx.proto)
add_layer(train
  SOURCES advice.cpp asynchrony.cpp checkpoint.cpp config.cpp efficiency.cpp evaluator.cpp exchange.cpp export.cpp
          init_weights.cpp inputs.cpp kernel_choice.cpp known_values.cpp lockstep.cpp loop.cpp monitor.cpp plan.cpp
          profile.cpp replicas.cpp run.cpp safetensors.cpp saver.cpp schedule.cpp self_check.cpp setup_log.cpp soak.cpp
          step_graph.cpp step_trace.cpp torch_order.cpp train_dir.cpp trainer.cpp
  USES cnnbench_comm cnnbench_data cnnbench_models cnnbench_results
  PRIVATELY_USES absl::crc32c onnx_proto)
embed_text(train known_values.tsv)

add_layer(accept
  SOURCES acceptance.cpp examination.cpp joint_job.cpp links.cpp
  USES cnnbench_train)

add_layer(cli
  SOURCES accept_command.cpp allreduce_command.cpp check_command.cpp compare_command.cpp configure.cpp configure_data.cpp
          configure_evaluation.cpp configure_job.cpp configure_training.cpp configure_update.cpp data_command.cpp
          devices.cpp export_command.cpp flag_table.cpp flags.cpp help.cpp info_command.cpp launch_command.cpp
          models_command.cpp predict_command.cpp presets.cpp quantities.cpp report_command.cpp run_command.cpp
          suite_command.cpp suite_plan.cpp suite_sweeps.cpp checkpoint_flags.cpp arguments.cpp mpirun.cpp paths.cpp
  USES cnnbench_accept
  PRIVATELY_USES absl::time re2::re2)
target_compile_definitions(cnnbench_cli PUBLIC CNNBENCH_MPIRUN="${MPIEXEC_EXECUTABLE}")

if(NOT CNNBENCH_SANITIZE)
  add_executable(cnnbench cli/main.cpp)
  target_link_libraries(cnnbench PRIVATE cnnbench_cli)
  set_target_properties(cnnbench PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} BUILD_RPATH ${PROJECT_BINARY_DIR})
  foreach(module cnnbench_cuda cnnbench_mpi)
    if(TARGET ${module})
      add_dependencies(cnnbench ${module})
    endif()
  endforeach()
endif()
