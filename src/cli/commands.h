#pragma once

// These are the entry points of the commands, each of which has its own file. `arguments` are the words after the
// command's name. Commands report errors by throwing exceptions.

#include <exception>
#include <span>
#include <string>

namespace cnnbench {

// Ends the program with status 3, which means that the command ran correctly and found a fault in what it tested.
struct FaultFound : std::exception {};

using Arguments = std::span<const std::string>;

void run_command(Arguments arguments);
void launch_command(Arguments arguments);
void suite_command(Arguments arguments);
void compare_command(Arguments arguments);
void report_command(Arguments arguments);
void accept_command(Arguments arguments);
void predict_command(Arguments arguments);
void allreduce_command(Arguments arguments);
void data_command(Arguments arguments);
void models_command(Arguments arguments);
void finetune_command(Arguments arguments);
void classify_command(Arguments arguments);
void export_command(Arguments arguments);
void quantize_command(Arguments arguments);
void info_command(Arguments arguments);
void check_command(Arguments arguments);

}  // namespace cnnbench
