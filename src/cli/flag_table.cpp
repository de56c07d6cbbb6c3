#include "cli/flag_table.h"

namespace cnnbench {
namespace {

using Kind = FlagType::Kind;
using enum Reach;
using enum Support;

constexpr FlagType kBool{Kind::kBool};
constexpr FlagType kInt{Kind::kInt};
constexpr FlagType kFloat{Kind::kFloat};
constexpr FlagType kString{Kind::kString};
constexpr FlagType kInput{.kind = Kind::kString, .path = FlagType::Path::kInput};
constexpr FlagType kNeededInput{.kind = Kind::kString, .path = FlagType::Path::kNeededInput};
constexpr FlagType kOutput{.kind = Kind::kString, .path = FlagType::Path::kOutput};
constexpr FlagType kOutputFolder{.kind = Kind::kString, .path = FlagType::Path::kOutputFolder};
constexpr FlagType kJoined{.kind = Kind::kString, .has_commas = true};
constexpr FlagType kList{.kind = Kind::kList, .has_commas = true};
constexpr FlagType kFraction{Kind::kFloat, 0, 1};
constexpr FlagType kAmount{Kind::kFloat, 0, 1e9};
constexpr FlagType integer(double least, double most = 1e15) { return {Kind::kInt, least, most}; }
constexpr FlagType one_of(std::string_view choices) { return {.kind = Kind::kChoice, .choices = choices}; }
constexpr const char* kUnset = nullptr;

// clang-format off
const FlagGroup kGroups[] = {
  {"What to run", kWorks, {
    {"model", kString, "trivial", "'cnnbench models' lists them.", kJob},
    {"batch_size", integer(-1e9, 1e9), "0", "Images a step, on each device. 0 means the model's default.", kJob},
    {"num_batches", integer(0), kUnset, "Timed steps. 100 if neither this nor --num_epochs is set.", kJob},
    {"num_epochs", kAmount, kUnset, "Timed steps, as passes over the data.", kJob},
    {"duration", kString, kUnset, "A soak, as in 90s or 2h: take timed steps for at most this long, read the sensors, and look for silent corruption.", kJob},
    {"num_warmup_batches", integer(0), kUnset, "Untimed steps first, which train like the others. 10 if unset.", kJob},
    {"tf_random_seed", kInt, "1234", "Seeds the weights, the order of the data and its augmentation.", kTask},
    {"forward_only", kBool, "false", "Time inference rather than training.", kJob},
    {"dry_run", kBool, "false", "Print the plan, with its memory and kernels, and stop.", kJob},
  }},
  {"Device and speed", kWorks, {
    {"device", one_of("cpu|gpu|xpu|CPU|GPU|XPU"), kUnset, "gpu is NVIDIA's and xpu Intel's. If unset, the first of those that is there, else the CPU."},
    {"nvidia_libraries", kInput, kUnset, "Look here first for cuDNN and NCCL: their folder, or the site-packages that has NVIDIA's wheels."},
    {"precision", one_of("fp32|tf32|bf16|fp16"), kUnset, "Of activations: tf32 on NVIDIA GPUs and else fp32 if unset. Weights, statistics and the loss stay fp32.", kJob},
    {"use_fp16", kBool, "false", "The same as --precision=fp16.", kJob},
    {"fp16_loss_scale", {Kind::kFloat, 0, 1e30}, kUnset, "The fixed or first loss scale. 128 if unset.", kJob},
    {"fp16_enable_auto_loss_scale", kBool, "false", "Skip a step that overflows, and halve the scale.", kJob},
    {"fp16_inc_loss_scale_every_n", integer(0), "1000", "Double an automatic scale after this many good steps.", kJob},
    {"kernels", one_of("tuned|library|reference"), "tuned", "Fused and timed on this machine; oneDNN or cuDNN op by op; or slow plain loops on the CPU."},
    {"num_intra_threads", integer(0, 4096), kUnset, "Compute threads of each replica. By default one for each logical CPU in its share."},
  }},
  {"Several devices and hosts", kWorks, {
    {"num_gpus", integer(1, 1024), "1", "Replicas in this process: so many GPUs, or on the CPU so many shares of the cores.", kJob},
    {"variable_update", one_of("parameter_server|replicated|independent|distributed_replicated|distributed_all_reduce|collective_all_reduce|horovod"), "parameter_server", "How the replicas agree on an update. All but independent give the same result. Under a launcher, horovod unless given.", kJob},
    {"gradient_reduction", one_of("mean|sum"), "mean", "sum takes the step that tf_cnn_benchmarks takes in this mode, which may be several times larger.", kJob},
    {"compact_gradient_transfer", kBool, "true", "With --use_fp16 and replicated, gradients travel in fp16.", kJob},
    {"job_name", one_of("ps|worker|controller|"), "", "This process's role in a job with host lists."},
    {"task_index", integer(0, 1e6), "0", "Its place in its role's list. Worker 0 restores, saves and writes summaries."},
    {"ps_hosts", kJoined, "", "host:port,... of the parameter servers."},
    {"worker_hosts", kJoined, "", "host:port,... of the workers."},
    {"controller_host", kString, kUnset, "With distributed_all_reduce: the job has a controller, which prints worker 0's log."},
    {"listen_address", kString, kUnset, "host or host:port that a server listens on, in place of its address in the list. 0.0.0.0 means all addresses."},
    {"cross_replica_sync", kBool, "true", "If false, workers of parameter_server do not wait for each other.", kJob},
    {"keep_serving", kBool, "false", "A ps waits for the next job rather than exit."},
    {"serve_until_finished", kBool, "false", "The same, but only after a job that was interrupted. For schedulers that restart the workers alone."},
    {"peer_timeout_secs", {Kind::kFloat, 1, 1e7}, "300", "A peer that is frozen, cut off or never starts ends the job within this time."},
    {"tls_certificate", kInput, kUnset, "With the next two, PEM files for mutual TLS. The certificate must name this process's host as the lists do."},
    {"tls_key", kInput, kUnset, "Its private key."},
    {"tls_authority", kInput, kUnset, "The certificate that signed those of all processes."},
    {"system", one_of("gce|aws|dgx1"), kUnset, "The batch size and mode that TensorFlow's benchmark page used for the model there. Other flags win."},
    {"hosts", kJoined, kUnset, "host,...: each has a ps on port 50000 and a worker on 50001, under distributed_replicated. For a suite, host:slots,... as launch's -H."},
    {"max_bytes", integer(4, 1 << 30), "67108864", "The largest message that 'cnnbench allreduce' times.", kJob},
  }},
  {"Data", kWorks, {
    {"data_dir", kInput, kUnset, "TFRecords, class folders, CIFAR-10 files or Flowers-102. Synthetic data if unset."},
    {"data_name", kString, kUnset, "imagenet, cifar10 or flowers: the table of models and the preprocessing. If unset, the last two for their own files and else imagenet.", kJob},
    {"validation_split", kFraction, "0", "Hold out this share of each class folder for evaluation.", kTask},
    {"validation_labels", kInput, kUnset, "The classes of a flat validation folder: one on each line, or a table such as LOC_val_solution.csv."},
    {"num_classes", integer(1, 1 << 24), kUnset, "Outputs of the model. If unset, one for each class folder; else 1001 for imagenet, 11 for cifar10 and 1000 for PyTorch's models.", kJob},
    {"label_offset", integer(-1e7, 1e7), "0", "Added to each label. -1 fits ImageNet's TFRecords to PyTorch's models.", kTask},
    {"image_size", integer(1, 8192), kUnset, "The side of the model's input, if not its own.", kTask},
    {"input_preprocessor", one_of("default|official_models_imagenet|torchvision"), "default", "PyTorch's models take torchvision unless this is given.", kTask},
    {"resize_method", kString, "bilinear", "nearest, bilinear, bicubic, area, or round_robin for each in turn.", kTask},
    {"interpolation", one_of("bilinear|bicubic"), kUnset, "Pillow's filter for the torchvision preprocessor. If unset, this flag and the next four come from the config.json of --init_weights, or else are torchvision's.", kTask},
    {"crop_fraction", kFraction, kUnset, "Evaluation resizes the shorter side to the image size divided by this, and crops the middle. torchvision's is 0.875.", kTask},
    {"crop_mode", one_of("center|squash"), kUnset, "squash resizes both sides to that length, and center keeps the picture's shape.", kTask},
    {"mean", kJoined, kUnset, "Subtracted from red, green and blue, which run from 0 to 1. torchvision's is 0.485,0.456,0.406.", kTask},
    {"std", kJoined, kUnset, "Then they are divided by this. torchvision's is 0.229,0.224,0.225.", kTask},
    {"distortions", kBool, "false", "imagenet: jitter the colours; the random crop and mirroring are always on. cifar10: shift and mirror.", kJob},
    {"distort_color_in_yiq", kBool, "true", "Jitter hue and saturation in YIQ rather than HSV.", kJob},
    {"ml_perf", kBool, "false", "Ignore bounding boxes, and subtract channel means rather than scale to -1..1.", kTask},
    {"datasets_use_caching", kBool, "false", "Keep the undecoded examples in memory after their first pass."},
    {"datasets_repeat_cached_sample", kBool, "false", "Train on the first example for ever, to take storage out of a measurement.", kJob},
    {"datasets_num_private_threads", integer(0, 4096), kUnset, "Threads that decode while the step runs. By default the cores that compute leaves free; with none, the compute threads decode between steps."},
  }},
  {"Optimizer", kWorks, {
    {"optimizer", one_of("sgd|momentum|rmsprop|adam|adamw|lars"), "sgd", "The rule for updates.", kJob},
    {"momentum", kFloat, "0.9", "For momentum and lars.", kJob},
    {"nesterov", kBool, "true", "Nesterov's form of momentum, as in the original.", kJob},
    {"rmsprop_decay", kFraction, "0.9", "Of the mean square.", kJob},
    {"rmsprop_momentum", kFloat, "0.9", "Of the step.", kJob},
    {"rmsprop_epsilon", kAmount, "1.0", "Inside the square root.", kJob},
    {"adam_beta1", kFraction, "0.9", "Decay of the mean.", kJob},
    {"adam_beta2", kFraction, "0.999", "Decay of the mean square.", kJob},
    {"adam_epsilon", kAmount, "1e-8", "Outside the square root.", kJob},
    {"weight_decay", kFloat, "0.00004", "L2 term in the loss, over kernels and biases but not norms. adamw shrinks the kernels instead, by 0.01 unless this is given.", kJob},
    {"gradient_clip", kAmount, kUnset, "Clamp each element of the gradient to plus or minus this.", kJob},
    {"label_smoothing", kFraction, "0", "The share of the target that is spread over all classes.", kJob},
    {"drop_path", kFraction, "0", "Stochastic depth: the chance that an example skips the last residual branch. Earlier branches are skipped less often.", kJob},
  }},
  {"Learning rate", kWorks, {
    {"init_learning_rate", kAmount, kUnset, "Replaces the model's own schedule. Never scaled by the batch size.", kJob},
    {"learning_rate_schedule", one_of("cosine|polynomial"), kUnset, "Take that rate, or else the model's highest, down to the minimum at the last step. The polynomial is quadratic.", kJob},
    {"num_epochs_per_decay", kAmount, "0", "Multiply the rate by the next flag this often.", kJob},
    {"learning_rate_decay_factor", kAmount, "0", "See --num_epochs_per_decay.", kJob},
    {"minimum_learning_rate", kAmount, "0", "Where a decay stops.", kJob},
    {"piecewise_learning_rate_schedule", kString, kUnset, "'rate;epoch;rate;...', as in '0.1;30;0.01;60;0.001'.", kJob},
    {"num_learning_rate_warmup_epochs", kAmount, "0", "Ramp up from 0 to a rate given by the flags above.", kJob},
    {"resnet_base_lr", kAmount, "0.128", "The peak of the ResNet schedule, for each 256 images.", kJob},
  }},
  {"Checkpoints", kWorks, {
    {"train_dir", kInput, kUnset, "Resume from this folder's newest checkpoint, and save to it. --eval and export also take one checkpoint's name."},
    {"init_weights", kNeededInput, kUnset, "Start from timm's weights at hf://OWNER/NAME[@REVISION], or in a folder; their config.json gives the model and the preprocessing. Or from a safetensors file: a checkpoint, or PyTorch's weights for --model."},
    {"save_model_secs", integer(0), "0", "Also save this often. With real data, 1800 unless this or the next flag is given."},
    {"save_model_steps", integer(0), kUnset, "Also save after every n-th timed step."},
    {"max_ckpts_to_keep", integer(0), "5", "Older ones are deleted. 0 keeps all."},
  }},
  {"Evaluation", kWorks, {
    {"eval", kBool, "false", "Score the newest checkpoint, or --init_weights, on each validation example once. The checkpoint supplies the model's settings.", kJob},
    {"eval_batch_size", integer(0, 1e9), "0", "0 means --batch_size.", kJob},
    {"num_eval_batches", integer(0), kUnset, "Score at most this many batches. With --eval, --num_batches does the same.", kJob},
    {"num_eval_epochs", kAmount, kUnset, "Score at most this share of the examples.", kJob},
    {"logits_file", kOutput, kUnset, "With --eval, write each example's logits and label here, as safetensors."},
    {"eval_interval_secs", integer(0, 1e9), "0", "With --eval, wait this long and evaluate again, without end.", kJob},
    {"eval_dir", kOutputFolder, kUnset, "For the TensorBoard events of --eval. tf_cnn_benchmarks/eval in the temporary folder if unset."},
    {"eval_during_training_every_n_steps", integer(1), kUnset, "Evaluate after every n-th timed step, and at the end.", kJob},
    {"eval_during_training_every_n_epochs", kAmount, kUnset, "The same in epochs.", kJob},
    {"eval_during_training_at_specified_steps", kList, "", "Evaluate after each of these timed steps, and at the end.", kJob},
    {"eval_during_training_at_specified_epochs", kList, "", "The same in epochs.", kJob},
    {"stop_at_top_1_accuracy", kFraction, kUnset, "Stop when an evaluation reaches this, and report the time that it took.", kJob},
  }},
  {"Output", kWorks, {
    {"profile", kBool, "false", "Print where the time of a step goes: by layer, with each kernel's rate and share of the ceiling."},
    {"result_file", kOutput, kUnset, "Write the run's record here, as JSON."},
    {"trace_file", kOutput, "", "Write a Chrome trace of the last but one warm-up step here, which Perfetto opens."},
    {"display_every", integer(1), "10", "Print the first timed step and every n-th."},
    {"display_perf_ewma", kFraction, kUnset, "The weight of the newest step in the printed rate. A plain mean if unset."},
    {"print_training_accuracy", kBool, "false", "Add the batch's top-1 and top-5 accuracy to step lines."},
    {"loss_type_to_report", one_of("total_loss|base_loss"), "total_loss", "With or without the L2 term."},
    {"summary_verbosity", integer(0), "0", "TensorBoard summaries in --train_dir. 1: scalars. 2: and a histogram of all gradients. 3: and one for each tensor, and pictures."},
    {"save_summaries_steps", integer(0), "0", "Write them after every n-th timed step."},
    {"benchmark_log_dir", kOutputFolder, kUnset, "Write the original's metric.log and benchmark_run.log here."},
    {"benchmark_test_id", kString, kUnset, "A label for benchmark_run.log."},
  }},
  {"For other commands", kOtherCommands, {
    {"out", kOutput, kUnset, "The folder of a suite, 'accept' or 'check'; the page of 'report', 'compare' or 'predict'; the model of 'export'; or for 'info', cuDNN's profile of the GPU."},
    {"preset", one_of("quick|modern|tensorflow|paddle"), kUnset, "A ready-made suite. Other flags win."},
    {"repeats", integer(1, 1000), kUnset, "A suite's runs of each combination. 5 if unset."},
    {"np", integer(1, 1e6), kUnset, "A suite starts each run as so many ranks."},
    {"variant", kJoined, kUnset, "A suite also runs each combination as '[name:] [VARIABLE=value ...] [program] [flags]'. It may be given again."},
    {"fail_below", {Kind::kFloat, 0, 1e3}, kUnset, "'cnnbench compare' ends with status 3 if the speed-up is below this, and 'accept' if a device's share of the usual rate is."},
    {"baseline", kNeededInput, kUnset, "The folder of an earlier 'cnnbench accept', to judge this one against."},
    {"bandwidth", kString, kUnset, "For 'cnnbench predict': of a host's link in each direction, as in 25Gbit or 3GB/s."},
    {"latency", kString, kUnset, "The same link's, one way. 20us if unset."},
    {"link", kInput, kUnset, "Both from the --result_file of 'cnnbench allreduce'."},
    {"seconds_per_check", integer(1, 1e6), kUnset, "'cnnbench check' fails a check that takes longer. 900 if unset."},
    {"max_side", integer(1, 65500), kUnset, "'cnnbench data convert' shrinks pictures whose longer side is above this."},
  }},
  {"For old command lines", kWorks, {
    {"data_format", one_of("NHWC|NCHW"), "NCHW", "Echoed in the header. Results and speed are the same for both."},
    {"all_reduce_spec", kString, kUnset, "Checked and echoed. The transport picks its own algorithm."},
    {"autotune_threshold", integer(-1e6, 1e6), kUnset, "t makes the default warm-up max(10, 5 t^2) steps."},
    {"use_chrome_trace_format", kBool, "true", "Traces are in Chrome's format either way."},
    {"undefok", kList, "", "Unknown flags to drop rather than refuse."},
  }},
  {"Older names", kAlias, {
    {"learning_rate", kAmount, kUnset, "init_learning_rate"},
    {"cache_data", kBool, "false", "datasets_repeat_cached_sample"},
  }},
  {"Of no effect: TensorFlow's compiler and graph", kIdle, {
    {"xla", kBool, "false"},
    {"xla_compile", kBool, "false"},
    {"enable_optimizations", kBool, "true"},
    {"enable_layout_optimizer", kBool, "false"},
    {"rewriter_config", kJoined, kUnset},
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
    {"kmp_affinity", kJoined, "granularity=fine,verbose,compact,1,0"},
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
    {"use_data_sets", kBool, "false"},
    {"datasets_use_prefetch", kBool, "true"},
    {"datasets_prefetch_buffer_size", kInt, "1"},
    {"datasets_sloppy_parallel_interleave", kBool, "false"},
    {"datasets_parallel_interleave_cycle_length", kInt, kUnset},
    {"datasets_parallel_interleave_prefetch", kInt, kUnset},
    {"use_multi_device_iterator", kBool, "true"},
    {"multi_device_iterator_max_buffer_size", kInt, "1"},
    {"batch_group_size", kInt, "1"},
    {"fuse_decode_and_crop", kBool, "true"},
  }},
  {"Of no effect: moving gradients and weights, which are always current and fp32", kIdle, {
    {"local_parameter_device", one_of("cpu|gpu|CPU|GPU"), "gpu"},
    {"use_nccl", kBool, "true"},
    {"gradient_repacking", integer(0), "0"},
    {"hierarchical_copy", kBool, "false"},
    {"network_topology", one_of("dgx1|gcp_v100"), "dgx1"},
    {"gpu_indices", kJoined, ""},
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
    {"flush_stdout", kBool, "false"},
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
    {"pretrain_dir", kString, kUnset, "It names TensorFlow's checkpoints. Give one of cnnbench's as --init_weights."},
    {"backbone_model_path", kString, kUnset, "It serves only SSD, which is not an image classifier."},
    {"collect_eval_results_async", kBool, "false", "It serves only SSD, which is not an image classifier."},
    {"ml_perf_compliance_logging", kBool, "false", "It would claim compliance with MLPerf's rules."},
  }},
};
// clang-format on

}  // namespace

std::span<const FlagGroup> flag_groups() { return kGroups; }

}  // namespace cnnbench
