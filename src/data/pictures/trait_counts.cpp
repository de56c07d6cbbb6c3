#include "data/pictures/trait_counts.h"

#include <fmt/format.h>

namespace cnnbench {

std::vector<std::string> TraitCounts::warnings(const Appearance& appearance) const {
  const auto is_common = [&](int64_t count) { return count > 0 && 10 * count >= pictures; };
  std::vector<std::string> sentences;
  if (!appearance.background && is_common(transparent)) {
    sentences.push_back(
        fmt::format("{} of {} pictures have transparent parts. Their alpha is dropped, which can erase a drawing. To "
                    "blend them onto white instead, add --background=white.",
                    transparent, pictures));
  }
  if (!appearance.turns_upright && is_common(turned)) {
    sentences.push_back(
        fmt::format("{} of {} pictures are stored on their side or mirrored, as phones store them. To turn them "
                    "upright, add --exif_orientation.",
                    turned, pictures));
  }
  return sentences;
}

}  // namespace cnnbench
