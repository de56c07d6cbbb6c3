#pragma once

#include <exception>
#include <span>
#include <string>

// One file for each. `arguments` are the words after the command's name. Faults are exceptions.
namespace cnnbench {

// Ends the program with status 3: a command did its work, and what it looked at is faulty.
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
void export_command(Arguments arguments);
void info_command(Arguments arguments);
void check_command(Arguments arguments);

}  // namespace cnnbench
