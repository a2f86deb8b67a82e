// How a group of lanes gives up, so that the runtime runs them again one by one.
//
// That is how the lowest lane's failure is found, with its payload, at no cost to the masks.

#ifndef REFLUENT_CODEGEN_CPU_LANES_RETRY_H
#define REFLUENT_CODEGEN_CPU_LANES_RETRY_H

#include "Codegen/CPU/Lanes/Group.h"

namespace mlir::rf {

class Retry {
public:
  /// The builder is at the start of the group, whose first lane is `firstLane`.
  Retry(const Group &group, Value firstLane);

  /// Notes that these lanes have failed. They run on until `settle`, so that checks share a branch.
  void noteFailure(const Pack &mask);

  /// Gives up if any lane has been noted. This must precede whatever is not harmless.
  void settle();

  /// Gives up at once if the unsigned scalar exceeds the limit.
  void giveUpAbove(Value number, int64_t limit);

  /// Emits a region, which settles its own failures and leaves the earlier ones noted.
  void within(function_ref<void()> emit);

  /// Starts a trip of a loop that only some lanes take. A lane that waits for the loop may be about
  /// to fail, and later lanes that never end must not prevent that. So a group gives up once its
  /// first lane has waited for long, and for most of the time.
  void watchTrip(const Pack &mask, int64_t work);

private:
  void giveUpIf(Value condition);
  Value integer(int64_t value);
  Value add(Value counter, Value amount);
  Value makeCounter(int64_t initial);

  const Group &group;
  ImplicitLocOpBuilder &b;
  Value firstLane, workUntilSample, patience;
  Pack failed;
};

} // namespace mlir::rf

#endif // REFLUENT_CODEGEN_CPU_LANES_RETRY_H
