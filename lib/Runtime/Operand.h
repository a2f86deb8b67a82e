// How compiled code hands scalars and arrays to the runtime.

#ifndef REFLUENT_RUNTIME_OPERAND_H
#define REFLUENT_RUNTIME_OPERAND_H

#include <cstdint>

namespace refluent {

/// Integers carry no sign here, as in the IR. A routine that needs it takes a flag.
enum class Element : uint8_t { Bool, I8, I16, I32, I64, F16, F32, F64, C64, C128 };

constexpr int64_t byteWidth(Element element) {
  constexpr int64_t widths[] = {1, 1, 2, 4, 8, 2, 4, 8, 8, 16};
  return widths[static_cast<int>(element)];
}

/// A strided array, or a scalar, which has rank 0 and no base.
struct Operand {
  Element element;
  int rank;
  /// The start of the allocation or argument that the array is a view of.
  void *base;
  /// The element whose indices are all zero.
  void *data;
  const int64_t *sizes;
  /// In elements. May be zero or negative.
  const int64_t *strides;

  template <typename T>
  T *as() const {
    return static_cast<T *>(data);
  }
};

/// Operands travel as 64-bit words: a header, then two words that hold a scalar's bytes, or an
/// array's base, data, sizes and strides.
constexpr int64_t operandHeader(Element element, int rank, bool isArray) {
  return static_cast<int64_t>(element) | int64_t{rank} << 8 | int64_t{isArray} << 16;
}

constexpr int64_t operandWords(int rank) { return 3 + 2 * rank; }

/// Reads one operand and moves `words` past it.
inline Operand readOperand(int64_t *&words) {
  auto element = static_cast<Element>(words[0] & 0xff);
  int rank = (words[0] >> 8) & 0xff;
  bool isArray = words[0] >> 16;
  Operand operand{element, rank, nullptr, words + 1, words + 3, words + 3 + rank};
  if (isArray) {
    operand.base = reinterpret_cast<void *>(words[1]);
    operand.data = reinterpret_cast<void *>(words[2]);
  }
  words += operandWords(rank);
  return operand;
}

} // namespace refluent

#endif // REFLUENT_RUNTIME_OPERAND_H
