#include "fuzz/parsers.h"

#include <rapidcheck.h>

#include "support/files.h"

namespace cnnbench {
namespace {

TEST(Parsers, TakeTheirSeedsAndKeepTheirPromisesOnAnyChangeToThem) {
  for (const Parser& parser : all_parsers()) {
    for (const std::string& seed : parser.seeds) EXPECT_NO_THROW(parser.parse(seed)) << parser.name;
    EXPECT_TRUE(rc::check(std::string(parser.name), [&](const std::string& insertion) {
      std::string bytes = *rc::gen::elementOf(parser.seeds);
      const auto place = *rc::gen::resize(100, rc::gen::inRange<size_t>(0, bytes.size()));
      bytes.replace(place, *rc::gen::element<size_t>(0, 1, insertion.size(), bytes.size()), insertion);
      refusal_of([&] { parser.parse(bytes); });  // A broken promise is another exception.
    }));
  }
}

}  // namespace
}  // namespace cnnbench
