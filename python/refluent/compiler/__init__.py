"""From a captured graph to MLIR, and through the stages to machine code."""
