"""What the driver tells its user in place of a traceback."""


class Problem(Exception):
    """A command cannot be carried out. The message is one paragraph that says why."""


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__
