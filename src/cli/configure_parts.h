#pragma once

// Declares the steps of configure() that have files of their own.

#include <string_view>

#include "cli/flags.h"
#include "config/config.h"

namespace cnnbench {

DataSet configure_data_set(const Flags& flags, const std::filesystem::path& folder);
Appearance configure_appearance(const Flags& flags);
// `usual_classes` are for a set that has none of its own.
Labels configure_labels(const Flags& flags, const DataSet& data, int64_t usual_classes);

// Returns what --precision or --use_fp16 asks for, or else `usual`.
std::string precision_name(const Flags& flags, const std::string& usual);

// Whether --precision asks for int8, or the model's file is quantized.
bool runs_in_int8(const Flags& flags, const Config& config);

void configure_data_and_model(Flags& flags, Config& config);
void configure_precision(Flags& flags, Config& config);
void configure_optimizer(Flags& flags, Config& config);
void configure_rate(Flags& flags, Config& config);
void configure_fine_tuning(Flags& flags, Config& config);
void configure_evaluation(Flags& flags, Config& config);
void configure_update(Flags& flags, Config& config);

// Throws a UserError if both differ from their defaults.
void exclude_each_other(const Flags& flags, std::string_view first, std::string_view second);

}  // namespace cnnbench
