#pragma once

#include "base/file.h"
#include "results/record.h"
#include "support/files.h"

namespace cnnbench {

// What --result_file would hold.
inline std::string record_text(const RunRecord& record) {
  const TemporaryFolder folder;
  write_record(folder / "record.json", record);
  return read_file(folder / "record.json");
}

}  // namespace cnnbench
