"""The values that captured code computes with, the primitives on them, and NumPy made of those."""
