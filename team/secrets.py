"""Keep passwords and tokens out of addresses, and read them from private files."""

import os
from pathlib import Path

from ..core.config import TeamSettings, refuse_password
from ..core.errors import UserError
from ..core.paths import Paths
from ..core.userfiles import read_settings_text

PASSWORD_VARIABLE = "CTX_STATS_CLICKHOUSE_PASSWORD"


def require_no_password(url: str) -> None:
    try:
        refuse_password(url)
    except ValueError as error:
        raise UserError(f"{error}.") from None


def clickhouse_password(settings: TeamSettings, paths: Paths) -> str:
    if (given := os.environ.get(PASSWORD_VARIABLE)) is not None:
        return given
    return read_secret(settings.password_file, paths)


def config_relative_path(name: str, paths: Paths) -> Path:
    return paths.config_dir / Path(name).expanduser()


def read_secret(name: str | None, paths: Paths) -> str:
    if name is None:
        return ""
    file = config_relative_path(name, paths)
    text = read_settings_text(file)
    if file.stat().st_mode & 0o077:
        raise UserError(f"{file} is open to other users. Run `chmod 600` on it.")
    if not text.strip():
        raise UserError(f"{file} is empty. Put the secret in it, or take its name out of [team].")
    return text.strip()
