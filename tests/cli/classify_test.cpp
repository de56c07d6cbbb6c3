#include <cmath>

#include <absl/strings/str_split.h>

#include "base/file.h"
#include "formats/safetensors.h"
#include "support/jobs.h"

// `cnnbench classify`, and the list that --eval writes.
namespace cnnbench {
namespace {

class Classify : public testing::Test {
 protected:
  Classify() {
    std::filesystem::copy(fixture("folders/clean/train"), pictures, std::filesystem::copy_options::recursive);
    std::filesystem::rename(*std::filesystem::directory_iterator(pictures), pictures / "=1+1, \"cat\"");
    record_of(
        fmt::format("--model=lenet --image_size=12 --resize_method=area --batch_size=4 --num_batches=3 "
                    "--init_learning_rate=0.01 --validation_split=0.3 --data_dir={} {}",
                    pictures.string(), model));
  }

  // Returns the lines of the file that the command writes.
  std::vector<std::string> lines_from(const std::string& command, const std::string& name) {
    last = run_program(fmt::format("{} {} --out={}", command, model, (folder / name).string()));
    if (last.status != 0) throw std::runtime_error(last.err);
    return absl::StrSplit(read_file(folder / name), '\n', absl::SkipEmpty());
  }

  TemporaryFolder folder;
  const std::filesystem::path pictures = folder / "pictures";
  const std::string model = "--train_dir=" + (folder / "run").string();
  const std::string classify = "classify " + pictures.string();
  const std::string evaluate =
      "--eval --kernels=library --validation_split=0 --batch_size=5 --data_dir=" + pictures.string();
  Outcome last;
};

TEST_F(Classify, AgreesWithEvaluation) {
  const auto classified = lines_from(classify, "classified.jsonl");
  EXPECT_THAT(last.err, testing::Not(testing::AnyOf(HasSubstr("synthetic"), HasSubstr("was trained with"))));
  const std::filesystem::path logits_file = folder / "logits.safetensors";
  const auto evaluated = lines_from(evaluate + " --logits_file=" + logits_file.string(), "evaluated.jsonl");
  const std::vector<float> logits = SafetensorsFile(logits_file).read_floats("logits");
  ASSERT_EQ(classified.size(), evaluated.size());
  ASSERT_EQ(4 * classified.size(), logits.size());

  double right = 0;
  for (size_t i = 0; i < classified.size(); ++i) {
    const auto ours = nlohmann::json::parse(classified[i]), theirs = nlohmann::json::parse(evaluated[i]);
    EXPECT_EQ(ours["path"], theirs["path"]);
    EXPECT_EQ(ours["class"], theirs["class"]);
    EXPECT_EQ(ours["top"].size(), 4);
    EXPECT_EQ(theirs["label"],
              std::filesystem::path(theirs["path"].get<std::string>()).parent_path().filename().string());
    const auto own = std::span(logits).subspan(4 * i, 4);
    double total = 0;
    for (const float logit : own) total += std::exp(logit);
    EXPECT_NEAR(ours["probability"], std::exp(std::ranges::max(own)) / total, 1e-5);
    right += theirs["label"] == theirs["class"] ? 1 : 0;
  }
  EXPECT_THAT(last.out, HasSubstr(fmt::format("Accuracy @ 1 = {:.4f}", right / classified.size())));
}

TEST_F(Classify, TheRecordCountsWhatTheListHas) {
  const std::string record_file = (folder / "run.json").string();
  const auto lines = lines_from(evaluate + " --num_gpus=2 --result_file=" + record_file, "evaluated.jsonl");
  std::map<std::pair<std::string, std::string>, int> expected, recorded;
  double most_confident = 0;
  for (const std::string& line : lines) {
    const auto row = nlohmann::json::parse(line);
    ++expected[{row["label"], row["class"]}];
    if (row["label"] != row["class"]) most_confident = std::max(most_confident, row["probability"].get<double>());
  }

  const auto record = nlohmann::json::parse(read_file(record_file));
  const nlohmann::json& evaluation = record["evaluations"][0];
  const std::vector<std::string> names = record["class_names"];
  for (const auto& confusion : evaluation["confusions"])
    recorded[{names.at(confusion["label"]), names.at(confusion["predicted"])}] = confusion["examples"];
  for (size_t label = 0; label < names.size(); ++label) {
    EXPECT_EQ(evaluation["class_examples"][label], 6);
    if (const int correct = evaluation["class_correct"][label]) recorded[{names[label], names[label]}] = correct;
  }
  EXPECT_EQ(recorded, expected);
  EXPECT_NEAR(record["mistakes"].at(0)["probability"], most_confident, 1e-5);

  ASSERT_EQ(run_program(fmt::format("report {} --out={}", record_file, (folder / "page.html").string())).status, 0);
  const std::string page = read_file(folder / "page.html");
  EXPECT_LT(page.find("Top-1 accuracy is"), page.find("<h2>Verdict"));
  EXPECT_THAT(page, HasSubstr("data:image/jpeg;base64,/9j/"));
}

TEST_F(Classify, RanksListTheSamePictures) {
  const auto alone = lines_from(evaluate + " --kernels=reference", "alone.csv");
  EXPECT_THAT(alone[0], testing::StartsWith("path,label,class,probability,class_2,probability_2,"));
  EXPECT_EQ(lines_from(evaluate + " --kernels=reference --num_gpus=2", "pair.csv"), alone);
}

TEST_F(Classify, ABadPictureGetsARowAndNamesStayText) {
  write_file(folder / "odd/-a,b.jpg", read_file(fixture("images/baseline_444.JPEG")));
  write_file(folder / "odd/empty.jpg", "");
  write_file(folder / "odd/scan.dcm", "x");
  const std::string odd = (folder / "odd").string();
  const auto lines = lines_from("classify --top_classes=9 " + odd, "odd.csv");
  EXPECT_THAT(last.out, HasSubstr("2 pictures, of which 1 could not be decoded"));
  EXPECT_THAT(last.err, HasSubstr("scan.dcm"));
  EXPECT_THAT(lines,
              testing::ElementsAre(
                  "path,class,probability,class_2,probability_2,class_3,probability_3,class_4,probability_4,error",
                  testing::AllOf(testing::StartsWith('"' + odd + "/-a,b.jpg\","), HasSubstr(R"("'=1+1, ""cat""")")),
                  odd + "/empty.jpg,,,,,,,,,it is empty"));
}

TEST_F(Classify, ItReplacesItsOwnListButNoTableOfTheUsers) {
  const std::vector<std::string> first = lines_from(classify, "pictures/list.csv");
  EXPECT_EQ(lines_from(classify, "pictures/list.csv"), first);
  write_file(pictures / "train.csv", "id,label\n");
  EXPECT_THROW(lines_from(classify, "pictures/train.csv"), std::runtime_error);
  EXPECT_THAT(last.err, HasSubstr("would replace a file of"));
  EXPECT_EQ(read_file(pictures / "train.csv"), "id,label\n");
}

TEST_F(Classify, WhatCannotWorkIsRefused) {
  std::filesystem::create_directory(folder / "none");
  const std::pair<std::string, std::string> kRefusals[] = {
      {classify, "usage:"},
      {"classify " + model, "usage:"},
      {"classify nowhere " + model, "nowhere does not exist"},
      {fmt::format("classify {} {}", (folder / "none").string(), model), "there is no picture"},
      {classify + " --train_dir=" + (folder / "none").string(), "Checkpoint not found"},
      {classify + " --out=list.xlsx " + model, "must end in .csv or .jsonl"},
      {"--eval --out=list.csv " + model, "needs a --data_dir"}};
  for (const auto& [command, message] : kRefusals) {
    const Outcome outcome = run_program(command);
    EXPECT_EQ(outcome.status, 1) << command;
    EXPECT_THAT(outcome.err, HasSubstr(message));
  }
}

}  // namespace
}  // namespace cnnbench
