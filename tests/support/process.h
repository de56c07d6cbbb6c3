#pragma once

#include <string>

#include <nlohmann/json.hpp>

namespace cnnbench {

struct Outcome {
  int status;
  std::string out;
  std::string err;
};

// Real GPUs are hidden from the command.
Outcome shell(const std::string& command);

// Runs the real program. `arguments` go through the shell.
Outcome run_program(const std::string& arguments);

// The record of a run that must succeed.
nlohmann::json record_of(const std::string& arguments);

}  // namespace cnnbench
