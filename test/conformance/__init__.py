"""Plain NumPy programs that must behave the same when compiled."""
