"""A cheap way to tell that the configuration, a profile, a price or the program has changed."""

from ctxstats.core.paths import Paths
from ctxstats.core.version import installed_at
from ctxstats.settings.price_files import download_file, managed_sources


def settings_stamp(paths: Paths) -> str:
    """Return a string that changes whenever one of those does."""
    marks: list[object] = [installed_at()]
    prices = [download_file(paths), *(file for source in managed_sources() for file in source)]
    for file in (paths.config, *sorted(paths.profiles.glob("*.toml")), *prices):
        try:
            found = file.stat()
        except OSError:
            continue
        marks.append((file.name, found.st_size, found.st_mtime_ns))
    return ascii(marks)
