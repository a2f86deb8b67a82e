"""`refluent-opt`: MLIR's `mlir-opt`, with the `rf` dialect and all of Refluent's passes."""

import sys

from refluent import _native
from refluent.compiler import contracts, transforming  # noqa: F401  # They register passes.


def main() -> int:
    return _native.opt_main(sys.argv[1:])
