"""A cheap way to tell that the configuration, a profile or the program has changed."""

from ..paths import Paths
from ..protocol import installed_at


def settings_stamp(paths: Paths) -> str:
    marks: list[object] = [installed_at()]
    for file in (paths.config, *sorted(paths.profiles.glob("*.toml"))):
        try:
            found = file.stat()
        except OSError:
            continue
        marks.append((file.name, found.st_size, found.st_mtime_ns))
    return ascii(marks)
