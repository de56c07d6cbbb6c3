#include "cli/verdict_files.h"

#include "base/file.h"
#include "cli/commands.h"
#include "report/read/inputs.h"

namespace cnnbench {

void require_writable_verdict(const Flags& flags) {
  for (const char* name : {"result_file", "junit_file"}) {
    if (!flags.is_changed(name)) continue;
    const std::filesystem::path path = flags.text(name);
    if (is_regular_file(path) && try_reading_record(path))
      throw UserError("--{}={} would replace the record of a run. Name another file.", name, path.string());
    AtomicFile::require_writable(path);
  }
}

void write_verdict(const Report& report, const Flags& flags) {
  if (flags.is_changed("result_file")) write_file(flags.text("result_file"), to_json(report));
  if (flags.is_changed("junit_file")) write_file(flags.text("junit_file"), to_junit(report));
}

void conclude(const Report& report, const Flags& flags) {
  write_verdict(report, flags);
  if (report.status() == Status::kFail) throw FaultFound();
}

}  // namespace cnnbench
