"""The modules that `refluent.nn` offers, each a thin holder of state for a function."""
