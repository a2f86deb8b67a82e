"""Differentiation and batching: passes on the `rf` dialect, once its control flow is `scf`."""
