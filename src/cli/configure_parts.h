#pragma once

#include <string_view>

#include "cli/flags.h"
#include "train/config.h"

// The steps of configure() that have files of their own.
namespace cnnbench {

DataSet configure_data_set(const Flags& flags, const std::filesystem::path& folder);
// `usual_classes` are for a set that has none of its own.
Labels configure_labels(const Flags& flags, const DataSet& data, int64_t usual_classes);

void configure_data_and_model(const Flags& flags, Config& config);
void configure_precision(const Flags& flags, Config& config);
void configure_optimizer(const Flags& flags, Config& config);
void configure_rate(const Flags& flags, Config& config);
void configure_evaluation(const Flags& flags, Config& config);
void configure_update(const Flags& flags, Config& config);

// Throws a UserError if both differ from their defaults.
void exclude_each_other(const Flags& flags, std::string_view first, std::string_view second);

}  // namespace cnnbench
