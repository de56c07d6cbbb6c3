#include "data/pickle.h"

#include <cstring>
#include <map>

#include "base/error.h"
#include "base/file.h"

namespace cnnbench {
namespace {

using Object = Pickle::Object;
using Kind = Object::Kind;

constexpr size_t kMaxObjects = 4'000'000;  // A CIFAR file has about 20,000.

// Implements the stack machine of Python's pickletools, without anything that runs code.
class Machine {
 public:
  Machine(std::string_view bytes, std::vector<Object>& objects)
      : size_(bytes.size()), rest_(bytes), objects_(&objects) {}

  size_t run() {
    for (char code = take(1)[0]; code != '.'; code = take(1)[0]) step(code);
    return pop();
  }

 private:
  [[noreturn]] void fail(std::string_view cause) const {
    throw UserError("{} at offset {}", cause, size_ - rest_.size());
  }

  std::string_view take(uint64_t count) {
    if (count > rest_.size()) fail("the pickle is cut off");
    const std::string_view bytes = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return bytes;
  }

  uint64_t take_unsigned(size_t size) {
    uint64_t number = 0;
    if (size > sizeof(number)) fail("a number is too large");
    std::memcpy(&number, take(size).data(), size);
    return number;
  }

  int64_t take_signed(size_t size) {
    const uint64_t bits = take_unsigned(size);
    const size_t spare = size == 0 ? 0 : 64 - 8 * size;
    return static_cast<int64_t>(bits << spare) >> spare;
  }

  void push(size_t number) {
    if (++pushes_ > kMaxObjects) fail("the pickle has too many objects");
    stack_.push_back(number);
  }

  void push(Object object) {
    push(objects_->size());
    objects_->push_back(std::move(object));
  }

  size_t top() const {
    if (stack_.empty()) fail("the pickle is malformed");
    return stack_.back();
  }

  size_t pop() { return pop_last(1)[0]; }

  std::vector<size_t> pop_last(size_t count) {
    if (count > stack_.size()) fail("the pickle is malformed");
    std::vector<size_t> items(stack_.end() - count, stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  std::vector<size_t> pop_to_mark() {
    if (marks_.empty()) fail("the pickle is malformed");
    const size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return pop_last(count);
  }

  void append(const std::vector<size_t>& items) {
    std::vector<size_t>& to = (*objects_)[top()].items;
    to.insert(to.end(), items.begin(), items.end());
  }

  void recall(uint64_t key) {
    if (!memo_.contains(key)) fail("the pickle is malformed");
    push(memo_[key]);
  }

  void remember(uint64_t key) {
    if (memo_.size() > kMaxObjects) fail("the pickle has too many objects");
    memo_[key] = top();
  }

  void push_text(size_t length_size) { push({.kind = Kind::kText, .text = take(take_unsigned(length_size))}); }
  void push_number(int64_t number) { push({.kind = Kind::kNumber, .number = number}); }
  void push_items(Kind kind, std::vector<size_t> items) { push({.kind = kind, .items = std::move(items)}); }

  void step(char code) {
    // clang-format off
    switch (code) {
      case '\x80': take(1); break;  // PROTO
      case '\x95': take(8); break;  // FRAME
      case 'N': case '\x89': push_number(0); break;  // NONE, NEWFALSE
      case '\x88': push_number(1); break;  // NEWTRUE
      case 'K': push_number(take_unsigned(1)); break;  // BININT1
      case 'M': push_number(take_unsigned(2)); break;  // BININT2
      case 'J': push_number(take_signed(4)); break;  // BININT
      case '\x8a': push_number(take_signed(take_unsigned(1))); break;  // LONG1
      case 'I': case 'L':  // INT, LONG
        push_number(std::strtoll(std::string(take_lines(1)).c_str(), nullptr, 10)); break;
      case 'U': case 'C': case '\x8c': push_text(1); break;  // Short strings and bytes
      case 'T': case 'B': case 'X': push_text(4); break;
      case '\x8d': case '\x8e': case '\x96': push_text(8); break;
      case '}': case ']': case ')': push_items(Kind::kSequence, {}); break;  // Empty dictionary, list and tuple
      case '\x85': case '\x86': case '\x87': push_items(Kind::kSequence, pop_last(code - '\x84')); break;  // TUPLE1-3
      case 't': case 'l': case 'd': push_items(Kind::kSequence, pop_to_mark()); break;  // TUPLE, LIST, DICT
      case 'a': case 'b': append(pop_last(1)); break;  // APPEND, BUILD
      case 's': append(pop_last(2)); break;  // SETITEM
      case 'e': case 'u': append(pop_to_mark()); break;  // APPENDS, SETITEMS
      case 'c': push({.kind = Kind::kName, .text = take_lines(2)}); break;  // GLOBAL
      case '\x93': push({.kind = Kind::kName, .text = (*objects_)[pop_last(2)[1]].text}); break;  // STACK_GLOBAL
      case 'R': push_items(Kind::kCall, pop_last(2)); break;  // REDUCE
      case '\x98': top(); break;  // READONLY_BUFFER
      case 'q': remember(take_unsigned(1)); break;  // BINPUT
      case 'r': remember(take_unsigned(4)); break;
      case '\x94': remember(memo_.size()); break;  // MEMOIZE
      case 'h': recall(take_unsigned(1)); break;  // BINGET
      case 'j': recall(take_unsigned(4)); break;
      case '(':  // MARK
        if (marks_.size() == kMaxNesting) fail("the pickle nests more than 64 deep");
        marks_.push_back(stack_.size());
        break;
      default: fail(fmt::format("the pickle has the instruction {:#04x}, which plain data does not need,",
                                static_cast<uint8_t>(code)));
    }
    // clang-format on
  }

  // Consumes `count` lines and returns the last.
  std::string_view take_lines(int count) {
    std::string_view line;
    for (int i = 0; i < count; ++i) {
      line = take(rest_.find('\n'));
      take(1);
    }
    return line;
  }

  size_t size_;
  std::string_view rest_;
  std::vector<Object>* objects_;
  std::vector<size_t> stack_;
  std::vector<size_t> marks_;
  std::map<uint64_t, size_t> memo_;
  size_t pushes_ = 0;
};

}  // namespace

Pickle::Pickle(std::string_view bytes) { root_ = Machine(bytes, objects_).run(); }

const Object& Pickle::item(const Object& parent, size_t index) const {
  if (index >= parent.items.size()) throw UserError("the pickle does not have the expected structure");
  return objects_[parent.items[index]];
}

const Object& Pickle::value_of(const Object& dictionary, std::string_view key) const {
  for (size_t i = 0; i < dictionary.items.size(); i += 2) {
    if (bytes_in(item(dictionary, i)) == key) return item(dictionary, i + 1);
  }
  throw UserError("the pickle has no '{}'", key);
}

std::string Pickle::bytes_in(const Object& object) const {
  if (object.kind != Kind::kCall) return std::string(object.text);
  const std::string_view utf8 = item(item(object, 1), 0).text;  // All its code points are below 256.
  std::string bytes;
  for (size_t i = 0; i < utf8.size(); ++i) {
    const auto lead = static_cast<uint8_t>(utf8[i]);
    bytes += static_cast<char>(lead < 0x80 || i + 1 == utf8.size() ? lead : lead << 6 | (utf8[++i] & 0x3F));
  }
  return bytes;
}

}  // namespace cnnbench
