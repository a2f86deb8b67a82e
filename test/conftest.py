import os

# MLIR's release builds crash on invalid IR, so the tests verify it after every pass.
os.environ.setdefault("REFLUENT_VERIFY", "1")
