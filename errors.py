"""The error that a person is meant to read."""


class UserError(Exception):
    """Names the thing, the cause and the next step. Shown without a traceback."""


def first_cause(error: Exception) -> Exception:
    """What went wrong inside a group of tasks."""
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    return error
