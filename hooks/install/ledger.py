"""The settings files that we changed, remembered for `uninstall` and `doctor`."""

import json
from pathlib import Path

import msgspec
from ctxstats.core.files import write_private
from ctxstats.core.paths import Paths


class Origin(msgspec.Struct, frozen=True):
    """What a settings file's own text can't tell about how it was before we came."""

    made_file: bool = False
    made_folder: bool = False
    empties: dict[str, str] = {}


def location(paths: Paths) -> Path:
    return paths.state / "registered.json"


def load(paths: Paths) -> dict[Path, Origin]:
    """A lost or damaged ledger is an empty one: our entries are known by their command."""
    try:
        # Through json, since a file's name need not be valid Unicode.
        found = msgspec.convert(json.loads(location(paths).read_bytes()), dict[str, Origin])
    except (OSError, ValueError, msgspec.ValidationError):
        return {}
    return {Path(name): origin for name, origin in found.items()}


def remember(paths: Paths, file: Path, origin: Origin) -> None:
    _save(paths, {**load(paths), file: origin})


def forget(paths: Paths, file: Path) -> None:
    origins = load(paths)
    if origins.pop(file, None) is not None:
        _save(paths, origins)


def _save(paths: Paths, origins: dict[Path, Origin]) -> None:
    if not origins:
        location(paths).unlink(missing_ok=True)
        return
    plain = {str(file): msgspec.structs.asdict(origin) for file, origin in origins.items()}
    write_private(location(paths), json.dumps(plain, indent=2).encode() + b"\n")
