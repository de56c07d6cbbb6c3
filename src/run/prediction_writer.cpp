#include "run/prediction_writer.h"

#include "data/loader.h"

namespace cnnbench {

PredictionWriter::PredictionWriter(const Config& config, const Source& source, Team& team)
    : source_(&source),
      team_(&team),
      format_{PredictionFormat::kind_of(config.evaluation.predictions_file), config.class_names,
              std::min(config.evaluation.top_classes, config.network.classes), !config.classifies} {
  const std::filesystem::path& path = config.evaluation.predictions_file;
  if (!path.empty() && team.is_first()) file_.emplace(path).write(format_.titles());
}

void PredictionWriter::add(const Batch& batch, std::span<const float> logits) {
  const size_t classes = logits.size() / batch.labels.size();
  std::string own;
  for (size_t n = 0; n < batch.labels.size(); ++n) {
    if (batch.indexes[n] >= source_->size()) continue;
    const auto label = batch.labels[n] == kNoLabel ? std::nullopt : std::optional(batch.labels[n]);
    own +=
        format_.line({source_->locate(batch.indexes[n]), label, logits.subspan(n * classes, classes), batch.faults[n]});
  }
  for (const std::string& lines : team_->gather(own)) {
    if (team_->is_first()) file_ ? file_->write(lines) : print_out(lines);
  }
}

void PredictionWriter::finish() {
  if (file_) file_->commit();
}

}  // namespace cnnbench
