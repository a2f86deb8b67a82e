// Whether a prepared loop of lanes can run in groups, whether that pays, and how wide they are.

#ifndef REFLUENT_CODEGEN_CPU_LANES_PLAN_H
#define REFLUENT_CODEGEN_CPU_LANES_PLAN_H

#include "Codegen/CPU/Lanes/Divergence.h"
#include "Codegen/CPU/Lanes/Group.h"

namespace mlir::rf {

/// A group holds the storage of all its lanes at once. If one piece would exceed this, they run
/// one by one instead.
constexpr int64_t mostGroupBytes = 64 << 20;

/// Whether a lane that has left the loop, or passed it by, can go on to fail.
bool canFailAfter(Operation *loop, scf::ForOp lanes);

/// Whether a group may have to start over, one lane at a time.
bool mayGiveUp(scf::ForOp lanes);

/// The work of running each op of the region once, in scalar additions.
int64_t costOfRegion(Region &region);

/// Whether the op does no harm if no lane is on, or if some lane that is on has failed.
bool isHarmless(Operation *op);

bool canRunInGroups(scf::ForOp lanes, const Divergence &divergence);

/// `count` is the number of lanes, if it is known.
GroupShape chooseShape(scf::ForOp lanes, const Divergence &divergence, int64_t vectorBits,
                       std::optional<int64_t> count);

bool paysToGroup(scf::ForOp lanes, const Divergence &divergence, GroupShape shape);

} // namespace mlir::rf

#endif // REFLUENT_CODEGEN_CPU_LANES_PLAN_H
