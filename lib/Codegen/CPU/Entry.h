// How `rf-convert-to-llvm` marks a public function for whoever loads it.

#ifndef REFLUENT_CODEGEN_CPU_ENTRY_H
#define REFLUENT_CODEGEN_CPU_ENTRY_H

namespace refluent {

/// Goes before the function's name, which could otherwise be that of a C function such as `exp`.
constexpr char entryPrefix[] = "entry.";

/// An attribute that lists the operand header of each argument.
constexpr char argumentHeadersName[] = "rf.arguments";

} // namespace refluent

#endif // REFLUENT_CODEGEN_CPU_ENTRY_H
