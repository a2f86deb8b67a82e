"""NumPy, `math` and Python's own arithmetic, composed from the primitives.

Importing this package fills the tables of `refluent.ops.registry`.
"""

import importlib
import pkgutil

for _module in pkgutil.walk_packages(__path__, f"{__name__}."):
    importlib.import_module(_module.name)
