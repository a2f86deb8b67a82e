// Masked loads and stores for a group of lanes.

#ifndef REFLUENT_CODEGEN_CPU_LANES_GROUPMEMORY_H
#define REFLUENT_CODEGEN_CPU_LANES_GROUPMEMORY_H

#include "Codegen/CPU/Lanes/Group.h"

namespace mlir::rf {

/// One element for each lane. Either they lie side by side from `first`, or each has an offset.
struct Places {
  Value storage;
  /// Whether the storage is the group's own, so that the lanes that are off have places too.
  bool isOwn;
  OpFoldResult first;
  Pack offsets;
};

/// Some lane must be on, unless the places are the group's own and side by side.
Pack loadLanes(const Group &group, const Places &places, const Pack &mask);

/// An empty mask says that no lane that is off will read these places, which must be the group's.
void storeLanes(const Group &group, const Pack &value, const Places &places, const Pack &mask);

} // namespace mlir::rf

#endif // REFLUENT_CODEGEN_CPU_LANES_GROUPMEMORY_H
