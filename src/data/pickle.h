#pragma once

// Reads a Python pickle (protocols 1 to 5) as data. Where Python would import or call something, this reader only
// records the name and the arguments, so a file cannot run code.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cnnbench {

class Pickle {
 public:
  struct Object {
    enum class Kind {
      kNumber,    // Also None and booleans.
      kText,      // Bytes as they are, or a string as UTF-8.
      kSequence,  // A list or tuple in `items`; a dictionary as key, value, key, value.
      kName,      // `text` is the name of a class or function.
      kCall,      // `items` are the callee, its arguments and, if it got one, its state.
    };

    Kind kind;
    int64_t number = 0;
    std::string_view text;
    std::vector<size_t> items;  // Indices of objects, so that nesting needs no recursion.
  };

  // `bytes` must outlive this. Throws a UserError whose message is the cause.
  explicit Pickle(std::string_view bytes);

  const Object& root() const { return objects_[root_]; }
  // Both methods throw a UserError if there is no such item.
  const Object& item(const Object& parent, size_t index) const;
  const Object& value_of(const Object& dictionary, std::string_view key) const;

  // Python 3 writes bytes under protocol 2 as a call that encodes a string; this undoes it.
  std::string bytes_in(const Object& object) const;

 private:
  std::vector<Object> objects_;
  size_t root_ = 0;
};

}  // namespace cnnbench
