"""How to get what an optional extra brings."""

import shlex
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path


def install_advice(*requirements: str) -> str:
    """For this very environment, which is on nobody's PATH if install.sh or pipx made it."""
    if find_spec("pip"):
        command = [sys.executable, "-m", "pip", "install"]
    elif shutil.which("uv"):
        command = ["uv", "pip", "install", "--python", sys.executable]
    else:
        command = ["python3", "-m", "pip", "--python", sys.executable, "install"]
    advice = f"Run:\n  {shlex.join([*command, *requirements])}"
    if Path(sys.prefix).parent.name == "ctx-stats-env":
        advice += "\ninstall.sh builds a new environment each time, so repeat that after upgrading."
    return advice
