// Kept apart from the hand-written parts of the ops, since it is slow to compile.

#include "Dialect/RF.h"

#define GET_OP_CLASSES
#include "RFOps.cpp.inc"
