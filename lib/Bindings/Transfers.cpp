#include "Bindings/Transfers.h"

#include "Bindings/Arrays.h"
#include "Runtime/Gpu/Device.h"

#include "llvm/ADT/STLExtras.h"

namespace refluent {

/// A copy keeps its address modulo this, so that each element stays aligned.
constexpr intptr_t widestElement = 16;

static void *displaced(void *address, intptr_t distance) {
  return reinterpret_cast<void *>(reinterpret_cast<intptr_t>(address) + distance);
}

Uploads::~Uploads() {
  for (Block *copy : copies)
    releaseBlock(copy);
}

void Uploads::send(Words operands, llvm::ArrayRef<nb::handle> arrays,
                   llvm::ArrayRef<int64_t> written) {
  int64_t position = 0;
  for (int64_t *next = operands.data(); next < operands.data() + operands.size(); ++position) {
    int64_t *words = next;
    Operand operand = readOperand(next);
    if (words[0] != operandHeader(operand.element, operand.rank, /*isArray=*/true))
      continue;
    if (!isLayout(arrays.front()))
      inputs.push_back(
          {arrays.front(), Extent::of(operand), words, llvm::is_contained(written, position)});
    arrays = arrays.drop_front();
  }
  std::ranges::sort(inputs, {}, [](const Input &input) { return input.extent.begin; });
  copies.reserve(inputs.size());
  for (auto first = inputs.begin(), last = first; first != inputs.end(); first = last) {
    Extent all = first->extent;
    for (++last; last != inputs.end() && last->extent.begin < all.end; ++last)
      all = all.joined(last->extent);
    // A lone array starts its copy, where kernels can use the widest loads.
    intptr_t lead = last - first > 1 ? all.begin % widestElement : 0;
    Block *copy = device.acquire(lead + all.bytes());
    if (!copy)
      throw std::bad_alloc();
    copies.push_back(copy);
    void *start = displaced(copy->data(), lead);
    device.upload(start, all.start(), all.bytes());
    device.counters.uploads += !all.isEmpty();
    for (Input &input : std::span(first, last)) {
      input.displacement = reinterpret_cast<intptr_t>(start) - all.begin;
      input.words[1] = input.words[2] += input.displacement;
    }
  }
}

void Uploads::writeBack() {
  for (Input &input : inputs) {
    PyArrayObject *array = asArray(input.array);
    if (!std::exchange(input.isWritten, false) || input.extent.isEmpty() ||
        !PyArray_ISWRITEABLE(array))
      continue;
    // The gaps in a view are not the call's to write: another thread may be using them.
    bool isDense = PyArray_IS_C_CONTIGUOUS(array) || PyArray_IS_F_CONTIGUOUS(array);
    std::unique_ptr<char[]> span(isDense ? nullptr : new char[input.extent.bytes()]);
    device.download(isDense ? input.extent.start() : span.get(),
                    displaced(input.extent.start(), input.displacement), input.extent.bytes());
    ++device.counters.downloads;
    device.synchronize();
    if (isDense)
      continue;
    Py_INCREF(PyArray_DESCR(array));
    char *data =
        span.get() + (reinterpret_cast<intptr_t>(PyArray_DATA(array)) - input.extent.begin);
    nb::object twin =
        own(PyArray_NewFromDescr(&PyArray_Type, PyArray_DESCR(array), PyArray_NDIM(array),
                                 PyArray_DIMS(array), PyArray_STRIDES(array), data, 0, nullptr));
    if (PyArray_CopyInto(array, asArray(twin)) < 0)
      throw nb::python_error();
  }
}

std::optional<Operand> Uploads::original(Operand operand) const {
  for (const Input &input : inputs)
    if (displaced(PyArray_DATA(asArray(input.array)), input.displacement) == operand.base) {
      operand.base = displaced(operand.base, -input.displacement);
      operand.data = displaced(operand.data, -input.displacement);
      return operand;
    }
  return std::nullopt;
}

Operand Downloads::fetch(Operand operand) {
  if (!operand.base)
    return operand;
  if (auto original = areSnapshots ? std::nullopt : uploads.original(operand))
    return *original;
  gpu::Device &device = uploads.device;
  Extent extent = Extent::of(operand);
  Mirror &mirror = mirrors[operand.base];
  if (!mirror.data || !mirror.whole.contains(extent)) {
    // Room for the whole allocation, since other views of it may follow.
    auto *block = areSnapshots ? nullptr : static_cast<RemoteBlock *>(device.find(operand.base));
    auto base = reinterpret_cast<intptr_t>(operand.base);
    Extent whole{base, base + static_cast<intptr_t>(block ? block->bytes : 0)};
    whole = whole.contains(extent) ? whole : extent;
    mirror = {static_cast<char *>(staging.allocate(whole.bytes())), whole};
    if (!mirror.data)
      throw std::bad_alloc();
  }
  if (!mirror.fetched.contains(extent)) {
    mirror.fetched = mirror.fetched.joined(extent);
    device.download(mirror.data + (mirror.fetched.begin - mirror.whole.begin),
                    mirror.fetched.start(), mirror.fetched.bytes());
    ++device.counters.downloads;
    device.synchronize();
  }
  operand.base = mirror.data;
  operand.data =
      displaced(operand.data, reinterpret_cast<intptr_t>(mirror.data) - mirror.whole.begin);
  return operand;
}

} // namespace refluent
