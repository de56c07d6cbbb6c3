// fuzz [libFuzzer's flags] FOLDER: fuzzes the parser that the folder is named for, with that folder as the corpus.
#include "base/error.h"
#include "base/file.h"
#include "fuzz/parsers.h"

namespace {

const cnnbench::Parser* chosen = nullptr;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are libFuzzer's.
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  const std::filesystem::path corpus = (*argv)[*argc - 1];
  for (const cnnbench::Parser& parser : cnnbench::all_parsers()) {
    if (parser.name == corpus.filename().native()) chosen = &parser;
  }
  if (chosen == nullptr) cnnbench::exit_with_error("the last argument must be a folder named for a parser.");
  for (int number = 0; const std::string& seed : chosen->seeds)
    cnnbench::write_file(corpus / fmt::format("seed_{}", ++number), seed);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) try {
  chosen->parse({bytes, size});
  return 0;
} catch (const cnnbench::UserError&) {
  return 0;
}
// NOLINTEND(readability-identifier-naming)
