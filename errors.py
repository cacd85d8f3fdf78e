"""The error that a person is meant to read."""


class UserError(Exception):
    """Names the thing, the cause and the next step. Shown without a traceback."""
