"""How to get what an optional extra brings."""

import shlex
import shutil
import sys
from importlib.util import find_spec


def install_advice(*requirements: str) -> str:
    """For this very environment, which is on nobody's PATH if install.sh or pipx made it."""
    if find_spec("pip"):
        command = [sys.executable, "-m", "pip", "install"]
    elif shutil.which("uv"):
        command = ["uv", "pip", "install", "--python", sys.executable]
    else:
        command = ["python3", "-m", "pip", "--python", sys.executable, "install"]
    return f"Run:\n  {shlex.join([*command, *requirements])}"
