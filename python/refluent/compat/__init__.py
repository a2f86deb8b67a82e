"""Runs programs that were written for MindSpore or Paddle, with neither installed.

Capture interprets the packages under this one as it does the user's code, but does not guard their
globals. So whatever can change is kept on instances.
"""

from refluent.compat.importing import install, uninstall

__all__ = ["install", "uninstall"]

# What `pytest -p refluent.compat` goes on to load.
pytest_plugins = ["refluent.compat.plugin"]
