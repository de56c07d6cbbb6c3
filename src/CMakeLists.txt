include(${PROJECT_SOURCE_DIR}/cmake/layers.cmake)

add_layer(base
  SOURCES child.cpp cores.cpp error.cpp file.cpp host.cpp isolation.cpp json.cpp parallel.cpp progress.cpp random.cpp
          signals.cpp spin_governor.cpp tensor_type.cpp text.cpp topology.cpp
  USES absl::function_ref absl::strings fmt::fmt nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX
  PRIVATELY_USES hwy::hwy Iconv::Iconv indicators::indicators ${hwloc_LIBRARY} ${CMAKE_DL_LIBS})
target_compile_definitions(cnnbench_base PUBLIC CNNBENCH_VERSION="${PROJECT_VERSION}")

add_layer(device SOURCES cpu_sensors.cpp gpu_sensors.cpp USES cnnbench_base PRIVATELY_USES ${CMAKE_DL_LIBS})
add_layer(formats SOURCES record_framing.cpp safetensors.cpp torch_order.cpp USES cnnbench_base absl::crc32c)
add_layer(hub
  SOURCES blob_hash.cpp cache.cpp http.cpp hub_model.cpp settings.cpp timm_config.cpp
  USES cnnbench_base
  PRIVATELY_USES CURL::libcurl OpenSSL::Crypto re2::re2)

add_layer(ops
  SOURCES attention.cpp channels.cpp convolution.cpp elementwise.cpp excitation.cpp fused_convolution.cpp
          fused_norm.cpp loss.cpp normalization.cpp op.cpp pooling.cpp primitives.cpp quantized.cpp rearrangement.cpp
          update.cpp window.cpp
  USES cnnbench_base)
target_include_directories(cnnbench_ops SYSTEM PRIVATE ${BOOST_INCLUDE_DIR})
add_layer(graph
  SOURCES graph.cpp memory_plan.cpp norm_rewrites.cpp passes.cpp quantized_fusion.cpp recomputation.cpp rewrites.cpp
  USES cnnbench_ops)
add_layer(models
  SOURCES cifar_resnet.cpp convnext.cpp densenet.cpp efficientnet.cpp inception.cpp layers.cpp mobile_blocks.cpp
          mobilenet.cpp model.cpp plain.cpp resnet.cpp torch_names.cpp vit.cpp
  USES cnnbench_graph)

add_layer(importer
  SOURCES arithmetic.cpp call.cpp element_order.cpp importer.cpp math_operators.cpp norm_operators.cpp onnx_file.cpp
          patterns.cpp product_operators.cpp quantization_operators.cpp selection.cpp shape_operators.cpp tensor.cpp
          translation.cpp window_operators.cpp
  USES cnnbench_models
  PRIVATELY_USES ${onnx_libraries})
set_target_properties(cnnbench_importer PROPERTIES UNITY_BUILD_BATCH_SIZE 8)

# Each of these includes itself once for each instruction set.
set(highway_sources cpu/attention.cpp cpu/conv/filter_gradient.cpp cpu/conv/forward.cpp cpu/conv/grouped.cpp
                    cpu/conv/pack_filter.cpp cpu/conv/pack_pixels.cpp cpu/conv/peak_flops.cpp cpu/int8/convolution.cpp
                    cpu/kernels/kernels.cpp)
add_layer(backend
  SOURCES backend.cpp candidates.cpp executor.cpp platform.cpp program.cpp store.cpp cpu/cpu_backend.cpp
          cpu/host_backend.cpp cpu/page_homes.cpp cpu/streams.cpp
          cpu/conv/candidates.cpp cpu/conv/convolver.cpp cpu/conv/grouped_filter.cpp cpu/conv/grouped_tiling.cpp
          cpu/conv/pass.cpp cpu/conv/tiling.cpp cpu/int8/candidates.cpp cpu/int8/plan.cpp
          onednn/convolution.cpp onednn/device.cpp
          onednn/onednn.cpp onednn/primitive.cpp reference/reference.cpp tuning/ceilings.cpp tuning/experiment.cpp
          tuning/timing_harness.cpp tuning/tuner.cpp xpu/kernels.cpp xpu/xpu_backend.cpp ${highway_sources}
  USES cnnbench_device cnnbench_graph hwy::hwy
  PRIVATELY_USES DNNL::dnnl ${CMAKE_DL_LIBS})
list(TRANSFORM highway_sources PREPEND backend/)
set_source_files_properties(${highway_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
include(${PROJECT_SOURCE_DIR}/cmake/highway.cmake)
target_compile_definitions(cnnbench_backend PUBLIC ${highway_targets})
if(CNNBENCH_SANITIZE)
  # Instrumented kernels take minutes to compile, so they are built only for this machine's best instruction set.
  target_compile_definitions(cnnbench_backend PUBLIC HWY_COMPILE_ONLY_STATIC)
  set_source_files_properties(${highway_sources} PROPERTIES COMPILE_OPTIONS -march=native)
endif()

if(CNNBENCH_HAS_CUDA)
  add_subdirectory(backend/cuda)
endif()

add_proto(cluster comm/cluster/cluster.proto SERVICES)
add_layer(comm
  SOURCES launcher.cpp shared_settings.cpp thread_team.cpp traffic.cpp watchdog.cpp cluster/attendance.cpp
          cluster/listening.cpp cluster/server.cpp cluster/wire.cpp cluster/worker.cpp
  USES cnnbench_base
  PRIVATELY_USES absl::log_globals cluster_proto re2::re2 ${CMAKE_DL_LIBS})

if(MPI_CXX_FOUND AND NOT CNNBENCH_SANITIZE)
  add_library(cnnbench_mpi MODULE comm/mpi/module.cpp comm/mpi/mpi_team.cpp comm/watchdog.cpp)
  target_include_directories(cnnbench_mpi PRIVATE ${PROJECT_BINARY_DIR}/include/comm)
  target_link_libraries(cnnbench_mpi PRIVATE cnnbench_base MPI::MPI_CXX)
  set_target_properties(cnnbench_mpi PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} UNITY_BUILD OFF)
endif()

add_layer(job
  SOURCES collectives.cpp job.cpp placement.cpp sum_trial.cpp
  USES cnnbench_backend cnnbench_comm
  PRIVATELY_USES ${CMAKE_DL_LIBS})

add_proto(example data/shards/example.proto)
add_layer(data
  SOURCES blend.cpp cached_source.cpp cifar.cpp colour.cpp convert.cpp crop.cpp data_set.cpp detection.cpp flowers.cpp
          loader.cpp manifest.cpp order.cpp pickle.cpp preprocess.cpp read_ahead.cpp resize.cpp synthetic.cpp
          thumbnail.cpp trivial_augment.cpp unfinished_set.cpp
          base/archives.cpp base/description.cpp base/imagenet.cpp base/names.cpp base/request.cpp
          folders/advice.cpp folders/class_folders.cpp folders/csv.cpp folders/doubts.cpp folders/label_table.cpp
          folders/layout.cpp folders/picture_files.cpp folders/picture_index.cpp folders/table_columns.cpp
          folders/unlabelled_pictures.cpp
          shards/class_metadata.cpp shards/compression.cpp shards/extent.cpp shards/fields.cpp shards/indexed_shards.cpp
          shards/packed_pictures.cpp shards/parquet.cpp shards/record_source.cpp shards/shard.cpp shards/shard_names.cpp
          shards/tf_example.cpp shards/webdataset.cpp
          pictures/bitmaps.cpp pictures/gif.cpp pictures/jpeg.cpp pictures/orientation.cpp pictures/picture.cpp
          pictures/png.cpp pictures/tiff.cpp pictures/trait_counts.cpp pictures/webp.cpp
  USES cnnbench_device cnnbench_formats
  PRIVATELY_USES absl::hash example_proto GIF::GIF hwy::hwy JPEG::JPEG LibArchive::LibArchive PNG::PNG re2::re2
                 Snappy::snappy TIFF::TIFF ZLIB::ZLIB ${plain_libraries} ${CMAKE_DL_LIBS})
embed_text(data base/imagenet_classes.tsv)
set_source_files_properties(data/blend.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_DEFINITIONS ${highway_targets})

if(Parquet_FOUND)
  add_library(cnnbench_parquet MODULE data/parquet/located_pages.cpp data/parquet/module.cpp data/shards/extent.cpp)
  target_include_directories(cnnbench_parquet PRIVATE ${PROJECT_BINARY_DIR}/include/data)
  target_link_libraries(cnnbench_parquet PRIVATE absl::hash cnnbench_base Parquet::parquet_shared Snappy::snappy)
  set_target_properties(cnnbench_parquet PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} EXCLUDE_FROM_ALL ON)
endif()

add_proto(event results/event.proto)
add_layer(results
  SOURCES benchmark_log.cpp latency.cpp log.cpp predictions.cpp ranks.cpp record.cpp soak.cpp statistics.cpp
          step_history.cpp tensorboard.cpp throughput.cpp trace.cpp verdict.cpp
  USES cnnbench_device cnnbench_formats
  PRIVATELY_USES absl::overload event_proto PNG::PNG)
target_include_directories(cnnbench_results SYSTEM PUBLIC ${BOOST_INCLUDE_DIR})

add_layer(report
  SOURCES accuracy_sections.cpp data_tables.cpp gate.cpp latency_sections.cpp measured.cpp op_sections.cpp
          prediction.cpp report.cpp run_sections.cpp soak_section.cpp speed_sections.cpp verdict_section.cpp
          compare/axes.cpp compare/headlines.cpp compare/latencies.cpp compare/pairs.cpp
          page/charts.cpp page/html_writer.cpp page/report.cpp page/text_writers.cpp read/inputs.cpp read/op_names.cpp read/parse_log.cpp
          read/parse_trace.cpp read/setup.cpp read/suite_index.cpp
  USES cnnbench_results
  PRIVATELY_USES re2::re2 ZLIB::ZLIB)
embed_text(report page/page.css)

add_layer(verify SOURCES presentation.cpp verify.cpp USES cnnbench_data cnnbench_report PRIVATELY_USES absl::hash)

add_layer(step
  SOURCES exchange.cpp plan.cpp schedule.cpp step_graph.cpp trainer.cpp
  USES cnnbench_backend cnnbench_data cnnbench_models cnnbench_results)
add_layer(check
  SOURCES cases.cpp evaluate.cpp fusion_trials.cpp int8_trials.cpp known_values.cpp self_check.cpp soak.cpp trials.cpp
  USES cnnbench_step)
embed_text(check known_values.tsv)

add_layer(config SOURCES config.cpp USES cnnbench_job cnnbench_step)
add_layer(checkpoint SOURCES checkpoint.cpp init_weights.cpp saver.cpp train_dir.cpp USES cnnbench_config)
add_layer(monitor
  SOURCES advice.cpp efficiency.cpp monitor.cpp profile.cpp setup_log.cpp step_trace.cpp
  USES cnnbench_config)

add_layer(exporter
  SOURCES constants.cpp export.cpp
  USES cnnbench_backend cnnbench_models
  PRIVATELY_USES cnnbench_formats ${onnx_libraries})

add_layer(run
  SOURCES asynchrony.cpp class_tally.cpp classify.cpp device.cpp evaluator.cpp inputs.cpp kernel_choice.cpp
          lockstep.cpp loop.cpp memory_budget.cpp prediction_writer.cpp replicas.cpp run.cpp
  USES cnnbench_check cnnbench_checkpoint cnnbench_monitor)

add_layer(quantizer
  SOURCES calibration.cpp inference.cpp int8_network.cpp quantizer.cpp
  USES cnnbench_exporter cnnbench_importer cnnbench_run)

add_layer(accept
  SOURCES acceptance.cpp examination.cpp file_barrier.cpp joint_job.cpp links.cpp judge/judge.cpp judge/norms.cpp
          judge/page.cpp judge/records.cpp judge/setups.cpp judge/verdict.cpp
  USES cnnbench_report cnnbench_run)

add_layer(cli
  SOURCES accept_command.cpp allreduce_command.cpp arguments.cpp check_command.cpp checkpoint_flags.cpp
          classify_command.cpp command_line.cpp command_table.cpp compare_command.cpp configure.cpp configure_data.cpp
          configure_evaluation.cpp configure_fine_tuning.cpp configure_job.cpp configure_training.cpp configure_update.cpp
          data_command.cpp devices.cpp export_command.cpp finetune_command.cpp flag_table.cpp flags.cpp help.cpp
          info_command.cpp launch_command.cpp model_file_flags.cpp models_command.cpp mpirun.cpp paths.cpp predict_command.cpp presets.cpp
          pretrained_classes.cpp pretrained_flags.cpp quantities.cpp quantize_command.cpp recipe.cpp report_command.cpp
          run_command.cpp suite_command.cpp suite_plan.cpp suite_sweeps.cpp verdict_files.cpp
  USES cnnbench_accept cnnbench_hub cnnbench_quantizer cnnbench_verify
  PRIVATELY_USES absl::time re2::re2)
target_compile_definitions(cnnbench_cli PUBLIC CNNBENCH_MPIRUN="${MPIEXEC_EXECUTABLE}")

if(NOT CNNBENCH_SANITIZE)
  add_executable(cnnbench cli/main.cpp)
  target_link_libraries(cnnbench PRIVATE cnnbench_cli)
  set_target_properties(cnnbench PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} BUILD_RPATH ${PROJECT_BINARY_DIR})
  foreach(module cnnbench_cuda cnnbench_mpi cnnbench_parquet)
    if(TARGET ${module})
      add_dependencies(cnnbench ${module})
    endif()
  endforeach()
endif()
