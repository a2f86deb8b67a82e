"""Eager tensors, and the tape that `backward` runs."""
