"""Random programs, compared with CPython and NumPy. From test/: `python -m generated --help`."""
