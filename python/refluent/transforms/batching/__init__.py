"""Runs the lanes of a `vmap` together: what allows it, one rule for each op, and what pays."""
