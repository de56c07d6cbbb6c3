#pragma once

// Builds the sections of a report. A section is empty if its inputs have no data for it.

#include "report/compare/pairs.h"
#include "report/page/document.h"

namespace cnnbench {

using Setups = std::span<const Setup>;
using Pairs = std::span<const Pair>;
using Axes = std::span<const std::string>;

// measured.cpp. These lines say what was measured, on which machine and when.
std::vector<Block> what_was_measured(Setups setups);

// verdict_section.cpp
Section verdict_section(Setups setups, Pairs pairs);
Section comparison_verdict(Setups setups, Pairs pairs);

// speed_sections.cpp
Section throughput_section(Setups setups);
Section speed_up_section(Pairs pairs);
Section scaling_section(Setups setups, Axes axes);
Section real_data_section(Setups setups, Axes axes);

// latency_sections.cpp
Section latency_section(Setups setups, Pairs pairs);

// op_sections.cpp
Section op_time_section(Setups setups, Pairs pairs);
Section roofline_section(Setups setups);

// soak_section.cpp
struct NamedSoak {
  std::string name;
  const SoakRecord* soak;
};
Section soak_section(std::span<const NamedSoak> soaks);

// accuracy_sections.cpp. These show the main evaluation of a run, which must have counts by class.
bool has_class_counts(const RunRecord& run);
Paragraph accuracy_headline(const RunRecord& run);
Section class_accuracy_section(const RunRecord& run);
Section confusion_section(const RunRecord& run);
Section mistakes_section(const RunRecord& run);

// run_sections.cpp
Section learning_section(Setups setups, Pairs pairs);
Section differences_section(Pairs pairs);
Section system_section(Setups setups);

}  // namespace cnnbench
