// Shares the lanes of a batch among threads, and makes it seem that they ran one after another.

#ifndef REFLUENT_RUNTIME_LANES_H
#define REFLUENT_RUNTIME_LANES_H

#include "Runtime/Services.h"

namespace refluent {

struct Batch {
  LaneTask task;
  void *captures;
  int64_t count;
  /// How many lanes the task runs at once. Every range starts at a multiple of this.
  int64_t width;
  /// Whether a lane can keep several threads busy by itself.
  bool isThreaded;
};

/// If lanes fail, the lowest one's failure reaches the host of `call`, on this thread. All lanes
/// before it have then run, and any of the later ones may have run in part.
Status runLanes(Call &call, const Batch &batch);

} // namespace refluent

#endif // REFLUENT_RUNTIME_LANES_H
