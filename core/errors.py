"""The error that a person is meant to read."""


class UserError(Exception):
    """Names the thing, the cause and the next step. Shown without a traceback."""

    def __init__(self, problem: str, fix: str | None = None) -> None:
        """Give the next step apart, as `fix`, where `doctor` may show the error."""
        super().__init__(f"{problem} {fix}" if fix else problem)
        self.problem = problem
        self.fix = fix


def first_cause(error: Exception) -> Exception:
    """What went wrong inside a group of tasks."""
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    return error
