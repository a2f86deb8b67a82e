"""What `./dev` runs. It starts before the environment exists: Python 3.10, no dependencies."""
