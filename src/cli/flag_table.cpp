#include "cli/flag_table.h"

namespace cnnbench {
namespace {

using Kind = FlagType::Kind;
using enum Support;

constexpr FlagType kBool{Kind::kBool};
constexpr FlagType kInt{Kind::kInt};
constexpr FlagType kFloat{Kind::kFloat};
constexpr FlagType kString{Kind::kString};
constexpr FlagType kList{Kind::kList};
constexpr FlagType kFraction{Kind::kFloat, 0, 1};
constexpr FlagType kAmount{Kind::kFloat, 0, 1e9};
constexpr FlagType integer(double least, double most = 1e15) { return {Kind::kInt, least, most}; }
constexpr FlagType one_of(std::string_view choices) { return {.kind = Kind::kChoice, .choices = choices}; }
constexpr const char* kUnset = nullptr;

// clang-format off
const FlagGroup kGroups[] = {
  {"What to run", kWorks, {
    {"model", kString, "trivial", "'cnnbench models' lists them."},
    {"batch_size", integer(-1e9, 1e9), "0", "Images a step, on each device. 0 means the model's default."},
    {"num_batches", integer(0), kUnset, "Timed steps. 100 if neither this nor --num_epochs is set."},
    {"num_epochs", kAmount, kUnset, "Timed steps, as passes over the data."},
    {"num_warmup_batches", integer(0), kUnset, "Untimed steps first, which train like the others. 10 if unset."},
    {"tf_random_seed", kInt, "1234", "Seeds the weights, the order of the data and its augmentation."},
    {"dry_run", kBool, "false", "Print the plan, with its memory and kernels, and stop."},
  }},
  {"Device and speed", kWorks, {
    {"device", one_of("cpu|gpu|CPU|GPU"), kUnset, "Only the CPU has a back end so far."},
    {"precision", one_of("fp32|tf32|bf16|fp16"), "fp32", "Of activations. Weights, statistics and the loss stay fp32."},
    {"kernels", one_of("tuned|library|reference"), "tuned", "Fused and timed on this machine; oneDNN op by op; or slow plain loops."},
    {"num_intra_threads", integer(0, 4096), kUnset, "Compute threads. By default one for each core that the process may use."},
  }},
  {"Data", kWorks, {
    {"data_dir", kString, kUnset, "A folder of ImageNet-style TFRecords. Synthetic data if unset."},
    {"data_name", kString, kUnset, "imagenet (the default) or cifar10. Chooses the table of models."},
    {"num_classes", integer(1, 1 << 24), kUnset, "Outputs of the model. 1001 for imagenet and 11 for cifar10 if unset."},
    {"resize_method", kString, "bilinear", "nearest, bilinear, bicubic, area, or round_robin for each in turn."},
    {"distortions", kBool, "false", "Jitter the colours. The random crop and mirroring are always on."},
    {"distort_color_in_yiq", kBool, "true", "Jitter hue and saturation in YIQ rather than HSV."},
    {"ml_perf", kBool, "false", "Ignore bounding boxes, and subtract channel means rather than scale to -1..1."},
    {"datasets_num_private_threads", integer(0, 4096), kUnset, "Threads that decode while the step runs. By default the cores that compute leaves free; with none, the compute threads decode between steps."},
  }},
  {"Optimizer", kWorks, {
    {"optimizer", one_of("sgd|momentum|rmsprop|adam"), "sgd", "momentum is Nesterov's."},
    {"momentum", kFloat, "0.9", "For --optimizer=momentum."},
    {"weight_decay", kFloat, "0.00004", "L2 term in the loss, over kernels and biases but not batch norm."},
  }},
  {"Learning rate", kWorks, {
    {"init_learning_rate", kAmount, kUnset, "Replaces the model's own schedule. Never scaled by the batch size."},
    {"num_epochs_per_decay", kAmount, "0", "Multiply that rate by the next flag this often."},
    {"learning_rate_decay_factor", kAmount, "0", "See --num_epochs_per_decay."},
    {"minimum_learning_rate", kAmount, "0", "Where that decay stops."},
    {"piecewise_learning_rate_schedule", kString, kUnset, "'rate;epoch;rate;...', as in '0.1;30;0.01;60;0.001'."},
    {"num_learning_rate_warmup_epochs", kAmount, "0", "Ramp up from 0 to a rate given by the flags above."},
    {"resnet_base_lr", kAmount, "0.128", "The peak of the ResNet schedule, for each 256 images."},
  }},
  {"Output", kWorks, {
    {"result_file", kString, kUnset, "Write the run's record here, as JSON."},
    {"display_every", integer(1), "10", "Print the first timed step and every n-th."},
    {"display_perf_ewma", kFraction, kUnset, "The weight of the newest step in the printed rate. A plain mean if unset."},
    {"print_training_accuracy", kBool, "false", "Add the batch's top-1 and top-5 accuracy to step lines."},
    {"loss_type_to_report", one_of("total_loss|base_loss"), "total_loss", "With or without the L2 term."},
  }},
  {"For old command lines", kWorks, {
    {"data_format", one_of("NHWC|NCHW"), "NCHW", "Echoed in the header. Results and speed are the same for both."},
    {"variable_update", one_of("parameter_server|replicated|independent|distributed_replicated|distributed_all_reduce|collective_all_reduce|horovod"), "parameter_server", "The first three, which are the same on one device."},
    {"all_reduce_spec", kString, kUnset, "Checked and echoed."},
    {"autotune_threshold", integer(-1e6, 1e6), kUnset, "t makes the default warm-up max(10, 5 t^2) steps."},
    {"undefok", kList, "", "Unknown flags to drop rather than refuse."},
  }},
  {"Older names", kAlias, {
    {"learning_rate", kAmount, kUnset, "init_learning_rate"},
    {"cache_data", kBool, "false", "datasets_repeat_cached_sample"},
  }},
  {"Not built yet", kNotBuilt, {
    {"forward_only", kBool, "false"},
    {"eval", kBool, "false"},
    {"eval_interval_secs", integer(0), "0"},
    {"eval_batch_size", integer(0, 1e9), "0"},
    {"num_eval_batches", integer(0), kUnset},
    {"num_eval_epochs", kAmount, kUnset},
    {"eval_during_training_every_n_steps", integer(1), kUnset},
    {"eval_during_training_every_n_epochs", kAmount, kUnset},
    {"eval_during_training_at_specified_steps", kList, ""},
    {"eval_during_training_at_specified_epochs", kList, ""},
    {"stop_at_top_1_accuracy", kFraction, kUnset},
    {"eval_dir", kString, kUnset},
    {"rmsprop_decay", kFloat, "0.9"},
    {"rmsprop_momentum", kFloat, "0.9"},
    {"rmsprop_epsilon", kFloat, "1.0"},
    {"adam_beta1", kFloat, "0.9"},
    {"adam_beta2", kFloat, "0.999"},
    {"adam_epsilon", kFloat, "1e-8"},
    {"gradient_clip", kAmount, kUnset},
    {"use_fp16", kBool, "false"},
    {"fp16_loss_scale", kAmount, kUnset},
    {"fp16_enable_auto_loss_scale", kBool, "false"},
    {"fp16_inc_loss_scale_every_n", integer(0), "1000"},
    {"input_preprocessor", kString, "default"},
    {"train_dir", kString, kUnset},
    {"save_model_secs", integer(0), "0"},
    {"save_model_steps", integer(0), kUnset},
    {"max_ckpts_to_keep", integer(0), "5"},
    {"summary_verbosity", integer(0), "0"},
    {"save_summaries_steps", integer(0), "0"},
    {"benchmark_log_dir", kString, kUnset},
    {"benchmark_test_id", kString, kUnset},
    {"datasets_use_caching", kBool, "false"},
    {"datasets_repeat_cached_sample", kBool, "false"},
    {"datasets_parallel_interleave_cycle_length", kInt, kUnset},
    {"trace_file", kString, ""},
    {"use_chrome_trace_format", kBool, "true"},
    {"num_gpus", kInt, "1"},
    {"job_name", one_of("ps|worker|controller|"), ""},
    {"ps_hosts", kString, ""},
    {"worker_hosts", kString, ""},
    {"controller_host", kString, kUnset},
    {"task_index", kInt, "0"},
    {"cross_replica_sync", kBool, "true"},
    {"compact_gradient_transfer", kBool, "true"},
    {"system", one_of("gce|aws|dgx1"), kUnset},
    {"hosts", kString, kUnset},
  }},
  {"Of no effect: TensorFlow's compiler and graph", kIdle, {
    {"xla", kBool, "false"},
    {"xla_compile", kBool, "false"},
    {"enable_optimizations", kBool, "true"},
    {"enable_layout_optimizer", kBool, "false"},
    {"rewriter_config", kString, kUnset},
    {"freeze_when_forward_only", kBool, "false"},
    {"trt_max_workspace_size_bytes", kInt, "4294967296"},
    {"use_tf_layers", kBool, "true"},
    {"use_resource_vars", kBool, "false"},
    {"single_l2_loss_op", kBool, "false"},
    {"compute_lr_on_cpu", kBool, "false"},
    {"sparse_to_dense_grads", kBool, "false"},
    {"winograd_nonfused", kBool, "true"},
    {"batchnorm_persistent", kBool, "true"},
    {"sync_on_finish", kBool, "false"},
  }},
  {"Of no effect: threads and memory", kIdle, {
    {"num_inter_threads", kInt, "0"},
    {"gpu_thread_mode", kString, "gpu_private"},
    {"per_gpu_thread_count", kInt, "0"},
    {"use_numa_affinity", kBool, "false"},
    {"use_python32_barrier", kBool, "false"},
    {"mkl", kBool, "false"},
    {"kmp_blocktime", kInt, "0"},
    {"kmp_affinity", kString, "granularity=fine,verbose,compact,1,0"},
    {"kmp_settings", kInt, "1"},
    {"allow_growth", kBool, kUnset},
    {"force_gpu_compatible", kBool, "false"},
    {"gpu_memory_frac_for_testing", kAmount, "0"},
    {"use_unified_memory", kBool, kUnset},
    {"timestamped_allocator", kBool, "false"},
    {"gpu_kt_max_interval", kInt, "0"},
    {"gpu_kt_max_bytes", kInt, "0"},
    {"gpu_kt_max_pending", kInt, "0"},
  }},
  {"Of no effect: the input pipeline", kIdle, {
    {"use_datasets", kBool, "true"},
    {"datasets_use_prefetch", kBool, "true"},
    {"datasets_prefetch_buffer_size", kInt, "1"},
    {"datasets_sloppy_parallel_interleave", kBool, "false"},
    {"datasets_parallel_interleave_prefetch", kInt, kUnset},
    {"use_multi_device_iterator", kBool, "true"},
    {"multi_device_iterator_max_buffer_size", kInt, "1"},
    {"batch_group_size", kInt, "1"},
    {"fuse_decode_and_crop", kBool, "true"},
  }},
  {"Of no effect: moving gradients and weights, which are always current and fp32", kIdle, {
    {"local_parameter_device", one_of("cpu|gpu|CPU|GPU"), "gpu"},
    {"gradient_repacking", integer(0), "0"},
    {"hierarchical_copy", kBool, "false"},
    {"network_topology", one_of("dgx1|gcp_v100"), "dgx1"},
    {"gpu_indices", kString, ""},
    {"agg_small_grads_max_bytes", kInt, "0"},
    {"agg_small_grads_max_group", kInt, "10"},
    {"allreduce_merge_scope", kInt, "1"},
    {"server_protocol", kString, "grpc"},
    {"horovod_device", kString, ""},
    {"staged_vars", kBool, "false"},
    {"variable_consistency", one_of("strong|relaxed"), "strong"},
    {"fp16_vars", kBool, "false"},
  }},
  {"Of no effect: logging", kIdle, {
    {"logtostderr", kBool, "false"},
    {"alsologtostderr", kBool, "false"},
    {"log_dir", kString, ""},
    {"v", kString, "-1"},
    {"verbosity", kString, "-1"},
    {"stderrthreshold", kString, "fatal"},
  }},
  {"Of no effect: TensorFlow's own files, which are not written", kNoOutput, {
    {"graph_file", kString, kUnset},
    {"partitioned_graph_file_prefix", kString, kUnset},
    {"tfprof_file", kString, kUnset},
    {"debugger", kString, kUnset},
    {"result_storage", kString, kUnset},
  }},
  {"Refused", kRefused, {
    {"trt_mode", one_of("FP32|FP16|INT8|"), "", "cnnbench does not convert models to TensorRT."},
    {"backbone_model_path", kString, kUnset, "It serves only SSD, which is not an image classifier."},
    {"collect_eval_results_async", kBool, "false", "It serves only SSD, which is not an image classifier."},
    {"ml_perf_compliance_logging", kBool, "false", "It would claim compliance with MLPerf's rules."},
  }},
};
// clang-format on

}  // namespace

std::span<const FlagGroup> flag_groups() { return kGroups; }

}  // namespace cnnbench
