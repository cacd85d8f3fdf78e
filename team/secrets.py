"""Read passwords and tokens from the environment, or from a file that only its owner can read."""

import os
from pathlib import Path

from ctxstats.core.config import TeamSettings
from ctxstats.core.errors import UserError
from ctxstats.core.paths import Paths
from ctxstats.core.userfiles import read_settings_text

PASSWORD_VARIABLE = "CTX_STATS_CLICKHOUSE_PASSWORD"


def clickhouse_password(settings: TeamSettings, paths: Paths) -> str:
    if (given := os.environ.get(PASSWORD_VARIABLE)) is not None:
        return given
    return _read_secret(settings.password_file, paths)


def otlp_headers(settings: TeamSettings, paths: Paths) -> str:
    """Return the file's headers in the form of `OTEL_EXPORTER_OTLP_HEADERS`: `a=1,b=2`."""
    lines = _read_secret(settings.otlp_headers_file, paths).split("\n")
    return ",".join(line.strip() for line in lines if line.strip())


def config_relative_path(name: str, paths: Paths) -> Path:
    """Resolve a path from config.toml. A relative one starts at the configuration's folder."""
    return paths.config_dir / Path(name).expanduser()


def _read_secret(name: str | None, paths: Paths) -> str:
    if name is None:
        return ""
    file = config_relative_path(name, paths)
    text = read_settings_text(file)
    if file.stat().st_mode & 0o077:
        raise UserError(f"{file} is open to other users. Run `chmod 600` on it.")
    if not text.strip():
        raise UserError(f"{file} is empty. Put the secret in it, or take its name out of [team].")
    return text.strip()
