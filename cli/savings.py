"""What several commands need of the fixes that were made."""

from ..core.paths import Paths


def fixes_in_force(paths: Paths) -> dict:  # type: ignore
    return {}
