#pragma once

#include <string>
#include <vector>

namespace cnnbench {

// Runs mpirun with this command line, passes its output on, and returns its status from waitpid.
// mpirun gives its ranks a quarter of a second when it is told to stop, which is too short to save. So a request to
// stop this process goes to the ranks instead, and Interrupted is thrown once they have ended. A second request ends
// them.
int run_mpirun(std::vector<std::string> words);

}  // namespace cnnbench
