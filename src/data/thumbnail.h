#pragma once

// Makes the small pictures that pages show.

#include "data/base/source.h"
#include "data/pictures/picture.h"

namespace cnnbench {

// Returns a JPEG of the whole picture. Throws BadPicture if the example cannot be decoded.
std::string make_thumbnail(const Source& source, int64_t index, const Appearance& appearance);

}  // namespace cnnbench
