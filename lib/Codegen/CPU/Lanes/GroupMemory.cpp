#include "Codegen/CPU/Lanes/GroupMemory.h"

using namespace mlir;
using namespace mlir::rf;

static OpFoldResult startOf(const Group &group, const Places &places, int64_t number) {
  return addIndices(group.b, places.first, group.b.getIndexAttr(number * group.lanesPerRegister));
}

static Lanes maskedBy(const Group &group, Value mask) {
  return {group.lanesPerRegister, group.lanesPerRegister, mask};
}

Pack rf::loadLanes(const Group &group, const Places &places, const Pack &mask) {
  ImplicitLocOpBuilder &b = group.b;
  FlatMemory memory(b, places.storage);
  Pack vectors;
  if (places.first) {
    for (int64_t number = 0; number < group.registers; ++number)
      vectors.push_back(memory.load(b, startOf(group, places, number), b.getIndexAttr(1),
                                    places.isOwn ? group.lanes : maskedBy(group, mask[number])));
  } else {
    // A masked gather may cost a branch for each lane. Storage that some lane reads has an element
    // at its base, so the others read that.
    for (Value offsets : group.blend(mask, places.offsets, group.constant(b.getI64IntegerAttr(0))))
      vectors.push_back(memory.gather(b, b.getIndexAttr(0), offsets, group.lanes));
  }
  return group.fromMemoryOrder(vectors, getElementTypeOrSelf(places.storage));
}

void rf::storeLanes(const Group &group, const Pack &value, const Places &places, const Pack &mask) {
  ImplicitLocOpBuilder &b = group.b;
  // Unlike a masked store, a blend lets the buffer become registers.
  if (places.isOwn && places.first && !mask.empty())
    return storeLanes(group, group.blend(mask, value, loadLanes(group, places, mask)), places, {});
  FlatMemory memory(b, places.storage);
  for (int64_t number = 0; number < group.registers; ++number) {
    Value vector = group.toMemoryOrder(value, number);
    Lanes lanes = mask.empty() ? group.lanes : maskedBy(group, mask[number]);
    if (places.first)
      memory.store(b, vector, startOf(group, places, number), b.getIndexAttr(1), lanes);
    else
      memory.scatter(b, vector, b.getIndexAttr(0), places.offsets[number], lanes);
  }
}
