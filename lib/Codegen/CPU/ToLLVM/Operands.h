// Writing the words of Runtime/Operand.h. The types must be ones that the runtime can pass.

#ifndef REFLUENT_CODEGEN_CPU_TOLLVM_OPERANDS_H
#define REFLUENT_CODEGEN_CPU_TOLLVM_OPERANDS_H

#include "Support/Upstream.h"

namespace mlir::rf {

class Frame;

int64_t headerOf(Type type);
int64_t wordCount(TypeRange types);
void writeOperands(Frame &frame, ValueRange values, Value words);

/// A routine's name, as a C string.
Value addressOfName(Frame &frame, StringRef name);

} // namespace mlir::rf

#endif // REFLUENT_CODEGEN_CPU_TOLLVM_OPERANDS_H
