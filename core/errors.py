"""The error that is shown to the user, and help with wording it."""

import sys


class UserError(Exception):
    """An error shown without a traceback. It names the thing, the cause and the next step."""

    def __init__(self, problem: str, fix: str | None = None) -> None:
        """Pass the next step separately, as `fix`, if `doctor` may show the error."""
        super().__init__(f"{problem} {fix}" if fix else problem)
        self.problem = problem
        self.fix = fix


def first_cause(error: Exception) -> Exception:
    """Return the first exception inside a task group's error, or the error itself."""
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    return error


def install_advice(*requirements: str) -> str:
    """Return the command that installs an optional extra's packages into this environment.

    It names the interpreter in full, which is on nobody's PATH if install.sh or pipx made it.
    """
    import shlex
    import shutil
    from importlib.util import find_spec

    if find_spec("pip"):
        command = [sys.executable, "-m", "pip", "install"]
    elif shutil.which("uv"):
        command = ["uv", "pip", "install", "--python", sys.executable]
    else:
        command = ["python3", "-m", "pip", "--python", sys.executable, "install"]
    return f"Run:\n  {shlex.join([*command, *requirements])}"
