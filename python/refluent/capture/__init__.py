"""Capture: a partial evaluator that turns a call of a Python function into `rf` ops."""
