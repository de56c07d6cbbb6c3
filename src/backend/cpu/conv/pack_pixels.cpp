#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/conv/pack_pixels.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/conv/pack-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cnnbench::cpu::HWY_NAMESPACE {
namespace {

// read(index in the tensor, channel, lanes) gives the values, and fetch(index) prefetches.
template <class Read, class Fetch>
HWY_INLINE void pack_each(int64_t all_channels, Range pixels, Range channels, Destination to, Read read, Fetch fetch) {
  const int64_t whole = channels.begin + channels.size() / kRun * kRun;
  for (int64_t start = pixels.begin * all_channels; start < pixels.end * all_channels; start += all_channels) {
    float* place = to.first;
    int64_t first = channels.begin;
    for (; first < whole; first += kRun) {
      fetch(start + first);
#pragma GCC unroll 4
      for (int64_t i = 0; i < kRun; i += kLanes)
        store(read(start + first + i, first + i, AllLanes{}), place + i, AllLanes{});
      const bool ends_group = kPanel == kLineWords || ((first - channels.begin + kRun) & (to.group - 1)) == 0;
      place += ends_group ? to.group_step - to.group + kRun : kRun;
    }
    for_each_vector(first, channels.end, [&](int64_t c, auto lanes) CNNBENCH_INLINE {
      fetch(start + c);
      store(read(start + c, c, lanes), place + (c - first), AllLanes{});
    });
    to.first += to.pixel_step;
  }
}

void pack_gated_pixels(const Source& source, int64_t all_channels, Range pixels, Range channels, Destination to) {
  const auto* data = static_cast<const float*>(source.data);
  while (pixels.size() > 0) {
    const int64_t picture = pixels.begin / source.picture_pixels;
    const Range own{pixels.begin, std::min((picture + 1) * source.picture_pixels, pixels.end)};
    const float* gates = source.gates + picture * all_channels;
    pack_each(
        all_channels, own, channels, to,
        [=](int64_t i, int64_t c, auto lanes)
            CNNBENCH_INLINE { return load(data + i, lanes) * load(gates + c, lanes); },
        [](int64_t) CNNBENCH_INLINE {});
    pixels.begin = own.end;
    to.first += own.size() * to.pixel_step;
  }
}

}  // namespace

void pack_pixels(const Source& original, int64_t all_channels, Range pixels, Range channels, Destination to,
                 int64_t ahead) {
  if (original.gates != nullptr) return pack_gated_pixels(original, all_channels, pixels, channels, to);
  with_stored_type(original.dtype, [&]<class T>(T) HWY_ATTR {
    const Source source = original;  // Stores cannot alias this copy.
    const T *data = static_cast<const T*>(source.data), *x = static_cast<const T*>(source.x);
    const auto pack = [&](const T* other, auto read) CNNBENCH_INLINE {
      pack_each(all_channels, pixels, channels, to, read, [=](int64_t i) CNNBENCH_INLINE {
        if (ahead == 0) return;
        __builtin_prefetch(data + i + ahead, 0, 2);
        if (other != nullptr) __builtin_prefetch(other + i + ahead, 0, 2);
      });
    };
    if (source.scale == nullptr)
      return pack(nullptr, [=](int64_t i, int64_t, auto lanes) CNNBENCH_INLINE { return load(data + i, lanes); });
    if (x != nullptr) {
      return pack(x, [&](int64_t i, int64_t c, auto lanes) CNNBENCH_INLINE {
        return finish_gradient(source, load(data + i, lanes), load(x + i, lanes), c, lanes);
      });
    }
    with_activation(source.activation, [&](auto function) CNNBENCH_INLINE {
      pack(nullptr, [&](int64_t i, int64_t c, auto lanes) CNNBENCH_INLINE {
        return activate(function, normalise(source, load(data + i, lanes) - load(source.mean + c, lanes), c, lanes));
      });
    });
  });
}

}  // namespace cnnbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
