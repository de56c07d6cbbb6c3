#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cnnbench {

// A Python pickle (protocols 1 to 5) read as data. Where Python would import or call something, this only notes the
// name and the arguments, so a file can run nothing.
class Pickle {
 public:
  struct Object {
    enum class Kind {
      kNumber,    // Also None and booleans.
      kText,      // Bytes as they are, or a string as UTF-8.
      kSequence,  // A list or tuple in `items`; a dictionary as key, value, key, value.
      kName,      // Of a class or function, in `text`.
      kCall,      // `items` are the callee, its arguments and, if it got one, its state.
    };

    Kind kind;
    int64_t number = 0;
    std::string_view text;
    std::vector<size_t> items;  // Numbers of objects, so that no nesting needs recursion.
  };

  // `bytes` must outlive this. Throws a UserError whose message is the cause.
  explicit Pickle(std::string_view bytes);

  const Object& root() const { return objects_[root_]; }
  // Both throw a UserError if there is none.
  const Object& item(const Object& parent, size_t index) const;
  const Object& value_of(const Object& dictionary, std::string_view key) const;

  // Python 3 writes bytes under protocol 2 as a call that encodes a string; this undoes it.
  std::string bytes_in(const Object& object) const;

 private:
  std::vector<Object> objects_;
  size_t root_ = 0;
};

}  // namespace cnnbench
