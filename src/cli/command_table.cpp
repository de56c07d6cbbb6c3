#include "cli/command_table.h"

namespace cnnbench {
namespace {

using FlagList = std::vector<CommandFlag>;

FlagList operator+(FlagList first, const FlagList& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// clang-format off
const FlagList kVerdictFlags{{"result_file", "Write the verdict here, as JSON."}, {"junit_file"}};
const FlagList kAcceptanceLimits{
  {"baseline"}, {"min_images_per_sec"},
  {"fail_below", "A device fails below this share of the usual rate. The default is 0.85, and up to 0.95 among 8 or more devices."}};
const FlagList kHostListFlags{
  {"job_name"}, {"task_index"}, {"worker_hosts"}, {"listen_address"}, {"tls_certificate"}, {"tls_key"}, {"tls_authority"}};
const FlagList kDataSetFlags{
  {"num_classes"}, {"train_labels"}, {"validation_labels"}, {"label_column"}, {"image_feature"}, {"label_feature"},
  {"background"}, {"exif_orientation"}, {"validation_split"}, {"tf_random_seed"}};
const FlagList kTrainedModelFlags{
  {"train_dir", "The folder of a training run, or one of its checkpoints."},
  {"init_weights", "Pretrained weights: hf://OWNER/NAME, a folder or a safetensors file."},
  {"model", "An ONNX file, or the name of the model that the weights are for."},
  {"class_names"}, {"image_size"}, {"input_preprocessor"}, {"resize_method"}, {"interpolation"}, {"crop_fraction"},
  {"crop_mode"}, {"mean"}, {"std"}, {"batch_size"}, {"num_intra_threads"}};
constexpr CommandFlag kReportFile{"out", "Write a report here. The suffix .md, .csv or .json chooses that format, and any other gives an HTML page."};

const CommandGuide kGuides[] = {
  {"suite", "--out=FOLDER [FLAGS]", "Repeat runs with several settings, and write a report.",
   "It takes the flags of a run, which 'cnnbench --help' lists, and runs every combination of their comma-separated values. "
   "If you run the same command again, it does only the runs that are missing.",
   {"suite --preset=quick --out=quick", "suite --model=resnet50,vgg16 --batch_size=32,max --out=today",
    "suite --model=resnet50 --variant='bf16: --precision=bf16' --fail_below=1 --out=bf16"}, "benchmarking.md",
   FlagList{{"out", "The folder for the records and the report."}, {"preset"}, {"repeats"}, {"variant"}, {"np"},
            {"hosts", "host:slots,... for the ranks of --np. -H means the same."},
            {"batch_size", "The value max means the largest batch that fits."},
            {"fail_below", "End with status 3 if a variant's speed divided by the plain set-up's is below this, such as 0.97, or if a run fails. A small miss passes if noise explains it."},
            {"dry_run", "Print the command of each combination, and stop."}} + kVerdictFlags},
  {"compare", "A B [FLAGS]", "Say whether B is really faster than A, and where.",
   "Each of A and B is a record from --result_file, a log, a trace, a suite, or a folder of repeated runs.",
   {"compare old_tensorflow.log run.json", "compare yesterday today --fail_below=0.97 --junit_file=speed.xml"}, "benchmarking.md",
   FlagList{kReportFile, {"fail_below", "End with status 3 if B's speed divided by A's is below this, such as 0.97. A small miss passes if noise explains it."}} + kVerdictFlags},
  {"report", "INPUT... --out=FILE", "Make one page of charts and tables from results.",
   "Each input is a record from --result_file, a log, a trace, a suite, or a folder of runs. "
   "If the input is a folder of 'cnnbench accept', it is judged again. Only --out works with other inputs.",
   {"report run.json old.log --out=both.html", "report monday --out=strict.html --fail_below=0.97"}, "benchmarking.md",
   FlagList{kReportFile} + kAcceptanceLimits + kVerdictFlags},
  {"launch", "[-np N] [-H host:slots,...] [-x VARIABLE[=value]] [COMMAND] FLAGS", "Start a run as several MPI ranks.",
   "-np is the number of ranks, by default one for each GPU or NUMA node. -H lists the hosts. -x passes an environment variable "
   "to the ranks. COMMAND may be finetune, accept or allreduce. Without it, the ranks make a plain run.",
   {"launch -np 2 --model=resnet50", "launch -H a:8,b:8 accept --out=today"}, "distributed.md"},
  {"accept", "--out=FOLDER [FLAGS]", "Test all devices and links at once, and name the slow or faulty ones.",
   "If it finds a fault, it ends with status 3, and lists the faulty hosts in FOLDER/drain.txt. To test several hosts, start it with 'cnnbench launch' or srun. "
   "A single device has no others to compare with, so its speed is judged only with --baseline or --min_images_per_sec.",
   {"accept --out=monday", "launch -H a:8,b:8 accept --out=friday --baseline=monday"}, "acceptance.md",
   FlagList{{"out", "A new folder for the results. All hosts must see it."},
            {"duration", "How long each device trains, as in 90s or 2h. The default is 60s."},
            {"model", "The model that each device trains. The default is resnet50_v1.5."},
            {"num_gpus", "The number of devices to test on this host. By default all GPUs, or else all NUMA nodes. On a CPU, the cores are split into this many devices."}} +
   kAcceptanceLimits + kVerdictFlags +
   FlagList{{"data_name", "Give cifar10 for one of the CIFAR models. The data is always synthetic."},
            {"batch_size"}, {"image_size"}, {"precision"}, {"device"}, {"nvidia_libraries"}, {"num_intra_threads"},
            {"peer_timeout_secs", "The others go on without a rank that is silent for this long. The default is 60."}} + kHostListFlags},
  {"predict", "RECORD --bandwidth=RATE [FLAGS]", "Predict the rate on 2 to 1,024 devices.",
   "RECORD is the --result_file of a training run on one device.",
   {"predict one.json --bandwidth=25Gbit", "predict one.json --bandwidth=400Gbit --devices_per_host=8 --local_bandwidth=200GB/s"}, "acceptance.md",
   {{"bandwidth"}, {"latency"}, {"link"}, {"devices_per_host"}, {"local_bandwidth"}, {"local_latency"}, {"local_link"}, kReportFile}},
  {"allreduce", "[FLAGS]", "Check and time sums over the replicas of a job.",
   "It needs several replicas, from --num_gpus, 'cnnbench launch' or host lists.",
   {"launch -H a:1,b:1 allreduce --result_file=link.json"}, "distributed.md",
   FlagList{{"max_bytes"}, {"result_file", "Write the bandwidth and latency here, for 'cnnbench predict'."}, {"device"}, {"nvidia_libraries"},
            {"num_gpus"}, {"variable_update"}, {"ps_hosts"}, {"hosts"}, {"keep_serving"}, {"peer_timeout_secs"}} + kHostListFlags},
  {"finetune", "--data_dir=FOLDER --train_dir=FOLDER [FLAGS]", "Train a classifier on your own pictures, from pretrained weights.",
   "It takes the flags of a run, which 'cnnbench --help' lists. It chooses those that you leave out, and prints them. "
   "If it is stopped, the same command continues.",
   {"finetune --data_dir=pets --train_dir=run"}, "fine-tuning.md",
   {{"data_dir", "Your pictures, usually with a folder for each class."}, {"train_dir", "The folder for the trained model."},
    {"init_weights", "The pretrained weights to start from: hf://timm/NAME, a folder or a file."},
    {"num_epochs", "The number of passes over the pictures."},
    {"validation_split", "The share of the pictures to keep for evaluation, if the data has no validation folder."},
    {"image_size"}, {"freeze"}, {"class_weights"}, {"dry_run"}}},
  {"classify", "PATH... --train_dir=FOLDER [FLAGS]", "Name the class of each picture.",
   "Each path is a picture or a folder. In place of --train_dir, you may give --init_weights or --model=FILE.onnx.",
   {"classify photos --train_dir=run --out=labelled.csv"}, "fine-tuning.md",
   FlagList{{"out", "Write the results to this .csv or .jsonl file."}, {"top_classes"}} + kTrainedModelFlags +
   FlagList{{"num_classes"}, {"background"}, {"exif_orientation"}, {"device"}, {"precision"}, {"use_fp16"}, {"kernels"}, {"nvidia_libraries"}}},
  {"export", "--train_dir=FOLDER --out=FILE.onnx [FLAGS]", "Write a trained model as an ONNX file.", "",
   {"export --train_dir=run --out=pets.onnx"}, "checkpoints.md",
   {kTrainedModelFlags[0], {"out", "The ONNX file."}, {"precision", "Only fp32 and fp16 can be exported."}, {"use_fp16"}}},
  {"quantize", "--train_dir=FOLDER --data_dir=FOLDER --out=FILE.onnx [FLAGS]", "Write a model in int8, and compare it with the original.",
   "It prints the accuracy, size and speed of both. In place of --train_dir, you may give --init_weights or --model=FILE.onnx.",
   {"quantize --train_dir=run --data_dir=pets --out=pets_int8.onnx"}, "int8.md",
   FlagList{{"data_dir", "The pictures for calibration and evaluation."}, {"out", "The ONNX file."}, {"calibration_pictures"},
            {"max_accuracy_loss"}, {"num_eval_batches"}} + kTrainedModelFlags + kDataSetFlags + FlagList{{"label_offset"}, {"data_name"}}},
  {"data verify", "FOLDER [FLAGS]", "Decode every example of a data set, and list all problems.",
   "It ends with status 1 if a run would refuse the data.", {"data verify pets --out=pets.html"}, "data.md",
   FlagList{kReportFile, {"label_offset"}} + kDataSetFlags},
  {"data convert", "FOLDER NEW_FOLDER [FLAGS]", "Convert a data set to shuffled TFRecords.", "",
   {"data convert pets pets_records --max_side=512"}, "data.md", FlagList{{"max_side"}} + kDataSetFlags},
  {"check", "[FLAGS]", "Test this machine's kernels against the reference.",
   "It also tests one training step of each model. It ends with status 3 if it finds a fault.",
   {"check --model=resnet50", "check --duration=2h --out=overnight"}, "gpu.md",
   FlagList{{"device", "Test only this kind of device."}, {"model", "Test only this model."},
            {"duration", "Then repeat one step for this long, as in 90s or 2h, and look for silent corruption."},
            {"out", "With --duration, keep the results in this folder."}, {"seconds_per_check"}, {"nvidia_libraries"}} + kVerdictFlags},
  {"info", "[FLAGS]", "List this machine's devices, with their versions and measured peak speeds.", "", {}, "gpu.md",
   {{"device", "List only this kind of device."}, {"nvidia_libraries"}, {"out", "Write cuDNN's description of the GPU to this file."}}},
  {"models", "", "List the built-in models.", "", {}, "training.md"},
  {"flags", "", "Print the reference of all flags, as Markdown."},
  {"completion", "", "Print the script that completes flags in bash and zsh.", "To use it, run: source <(cnnbench completion)"},
};
// clang-format on

}  // namespace

std::span<const CommandGuide> command_guides() { return kGuides; }

}  // namespace cnnbench
