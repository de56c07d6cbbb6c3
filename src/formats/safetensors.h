#pragma once

// Reads and writes the safetensors format: the length of a JSON header, the header, and the tensors' bytes.

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include <absl/functional/function_ref.h>

#include "base/error.h"
#include "base/file.h"
#include "base/tensor_type.h"

namespace cnnbench {

using Metadata = std::map<std::string, std::string>;
// Takes the next piece of a tensor's bytes.
using ByteSink = absl::FunctionRef<void(std::string_view)>;

// Reports a file with invalid content, as opposed to one that cannot be read or does not suit the run.
class DamagedFile : public UserError {
 public:
  DamagedFile(const std::filesystem::path& path, std::string_view cause)
      : UserError("{} is damaged: {}.", path.string(), cause) {}
};

// Opening a file checks its header against its size.
class SafetensorsFile {
 public:
  struct Entry {
    std::string dtype;  // The format's own name, such as "F32".
    Shape shape;
    int64_t begin;  // An offset in the file.
    int64_t end;
  };

  explicit SafetensorsFile(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return file_.path(); }
  const Metadata& metadata() const { return metadata_; }
  const std::map<std::string, Entry>& tensors() const { return tensors_; }

  // Delivers the bytes in pieces of whole elements.
  void read_bytes(const std::string& name, ByteSink sink) const;
  // Converts from any floating-point type.
  std::vector<float> read_floats(const std::string& name) const;

 private:
  InputFile file_;
  Metadata metadata_;
  std::map<std::string, Entry> tensors_;
};

struct TensorToWrite {
  TensorType type;
  std::function<void(ByteSink)> give_bytes;
};

// The file appears whole or not at all.
void write_safetensors(const std::filesystem::path& path, const Metadata& metadata,
                       const std::map<std::string, TensorToWrite>& tensors);

}  // namespace cnnbench
