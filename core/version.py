"""TODO: say what this module does."""

import os


def installed_at() -> float:
    """Tells two installs of one version apart. 0 once this one has been removed."""
    try:
        return os.stat(os.path.join(os.path.dirname(__file__), "__init__.py")).st_mtime
    except OSError:
        return 0.0


def version_numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".") if part.isdigit()]
