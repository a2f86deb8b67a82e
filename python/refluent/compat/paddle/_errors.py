"""The errors of Paddle's bytecode translator."""


class FallbackError(Exception):
    """Under `strict_mode_guard(True)`, a function would have run as Python."""


class InnerError(Exception):
    """A check of `psdb` failed."""
