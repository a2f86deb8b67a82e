// Makes the dialect and the passes known to MLIR. It uses only MLIR's C types, so that the
// bindings compile quickly.

#ifndef REFLUENT_SUPPORT_REGISTRATION_H
#define REFLUENT_SUPPORT_REGISTRATION_H

#include "mlir-c/IR.h"

#include <functional>
#include <string>
#include <vector>

namespace refluent {

void loadDialect(MlirContext context);

/// Registers the passes in dialects/Passes.td.
void registerPasses();

/// Registers a pass over modules. `run` returns whether it succeeded, and must not throw. Returns
/// false if the name is taken.
bool registerExternalPass(const std::string &name, const std::string &summary,
                          std::function<bool(MlirOperation)> run);

/// The flags of the passes that the two functions above have registered.
const std::vector<std::string> &passNames();

/// Runs `mlir-opt`. The arguments leave out the program's name.
int optMain(std::vector<std::string> arguments);

} // namespace refluent

#endif // REFLUENT_SUPPORT_REGISTRATION_H
