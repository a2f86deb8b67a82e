// A padded copy of some images, laid out so that a convolution needs no patches: what one tap of
// the kernel sees at consecutive output positions is consecutive in memory.
//
// A stride of s splits an axis into s phases, each with a plane of its own. The rows of all the
// images follow each other in a plane, so some positions, at the ends of rows, belong to no output.

#ifndef REFLUENT_RUNTIME_ROUTINES_CONVOLUTION_PLANES_H
#define REFLUENT_RUNTIME_ROUTINES_CONVOLUTION_PLANES_H

#include "Runtime/Operand.h"

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

namespace refluent::convolution {

inline int64_t divideUp(int64_t count, int64_t unit) { return (count + unit - 1) / unit; }

/// A strided view of [image, channel, row, column].
template <typename T>
struct Images {
  T *data;
  std::array<int64_t, 4> sizes, strides;

  static Images of(const Operand &array) {
    Images images{array.as<T>(), {}, {}};
    std::copy_n(array.sizes, 4, images.sizes.begin());
    std::copy_n(array.strides, 4, images.strides.begin());
    return images;
  }
  T *row(int64_t image, int64_t channel, int64_t row) const {
    return data + image * strides[0] + channel * strides[1] + row * strides[2];
  }
  /// At most `count` elements of one axis.
  Images slice(int axis, int64_t first, int64_t count, int64_t step = 1) const {
    Images part = *this;
    part.data += first * strides[axis];
    part.sizes[axis] = std::min(count, divideUp(sizes[axis] - first, step));
    part.strides[axis] *= step;
    return part;
  }
  int64_t count() const { return sizes[0] * sizes[1] * sizes[2] * sizes[3]; }
};

/// Output `p` of `count` reads the source at `p * stride + taps[i]`. There is at least one tap.
struct Axis {
  Axis(int64_t size, int64_t count, int64_t stride, const std::vector<int64_t> &taps);

  int64_t count, stride;
  /// The remainders that the taps leave, each once.
  std::vector<int64_t> phases;
  struct Tap {
    int64_t phase, shift;
  };
  std::vector<Tap> taps;
  /// The index in a phase at which a plane starts, and the largest shift.
  int64_t origin, reach;
  /// From one row, or image, to the next. The padding after one is also that before the next.
  int64_t pitch;
};

/// Consecutive positions that are outputs in one row.
struct Run {
  int64_t position, image, row, column, length;
};

struct Layout {
  /// Takes as many of the images at a time as stay in cache.
  Layout(Axis rows, Axis columns, int64_t channels, int64_t images, int64_t elementBytes);

  /// One more than the last position that is an output.
  int64_t positions(int64_t images) const {
    return ((images - 1) * rows.pitch + rows.count - 1) * columns.pitch + columns.count;
  }
  void findRuns(int64_t begin, int64_t end, std::vector<Run> &runs) const;

  Axis rows, columns;
  int64_t channels, blockImages, planeSize, channelSize;
  /// For each channel and tap in row-major order, where it reads at position 0.
  std::vector<int64_t> offsets;
};

/// How far past the last position the kernels may read.
constexpr int64_t slack = 64;

template <typename T>
class Planes {
public:
  explicit Planes(const Layout &layout);

  /// `source` has the layout's channels, and at most its `blockImages`.
  void fill(Images<const T> source);
  const T *data() const { return storage.get(); }

private:
  const Layout &layout;
  std::unique_ptr<T[]> storage;
};

} // namespace refluent::convolution

#endif // REFLUENT_RUNTIME_ROUTINES_CONVOLUTION_PLANES_H
