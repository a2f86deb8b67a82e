"""Runs a function that does not compile whole, with the parts that do compiled."""
