#pragma once

// Turns a picture upright that a camera stored rotated or mirrored.

#include "data/pictures/picture.h"

namespace cnnbench {

// The upright picture is the stored one, first mirrored and then perhaps transposed. For example, a phone held upright
// writes orientation 6, which mirrors the rows and transposes:
//
//   stored   b d   rows mirrored   a c   upright   a b
//            a c                   b d             c d
class Orientation {
 public:
  // Takes EXIF's number from 1 to 8. Any other counts as 1, which is upright.
  explicit Orientation(int number = 1);
  // EXIF data that is damaged counts as upright.
  static Orientation from_exif(std::string_view exif);

  bool is_upright() const { return !mirrors_rows_ && !mirrors_columns_ && !transposes_; }
  Size upright_size(Size stored) const { return transposes_ ? Size{stored.width, stored.height} : stored; }
  // Returns the place where a part of the upright picture is stored.
  Rectangle stored_area(Rectangle upright, Size stored) const;
  // The result replaces the content of `buffer`, in which `stored` may lie.
  Pixels turn(const Pixels& stored, std::vector<uint8_t>& buffer) const;

 private:
  bool mirrors_rows_;
  bool mirrors_columns_;
  bool transposes_;
};

}  // namespace cnnbench
