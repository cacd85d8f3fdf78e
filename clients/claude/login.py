"""Giving a benchmark's run the user's Claude Code login, and none of their other settings."""

import functools
import os
import re
import tempfile
from pathlib import Path
from typing import Any

import msgspec

from ...core.files import write_private
from ...core.processes import ProcessResult, run_in_group
from ...events.plain_text import word_set
from . import settings
from .locations import claude_config_dirs

_LOGIN_KEYS = word_set(
    "apiKeyHelper awsAuthRefresh awsCredentialExport gcpAuthRefresh forceLoginMethod"
    " forceLoginOrgUUID modelOverrides"
)
_LOGIN_VARIABLES = re.compile(
    r"(ANTHROPIC|AWS|GOOGLE|GCLOUD|CLOUD_ML|CLOUDSDK|VERTEX|AZURE|SSL_CERT)_\w+"
    r"|CLAUDE_CODE_(USE_(BEDROCK|VERTEX|FOUNDRY|MANTLE)|SKIP_\w+_AUTH|(OAUTH|CLIENT|CERT|PROXY)_\w+"
    r"|API_KEY_HELPER_TTL_MS|DISABLE_(NONESSENTIAL_TRAFFIC|EXPERIMENTAL_BETAS))"
    r"|DISABLE_(TELEMETRY|ERROR_REPORTING)|API_TIMEOUT_MS|NODE_EXTRA_CA_CERTS|(?i:\w+_PROXY)"
)


def login_settings() -> dict[str, Any]:
    """Return the user's settings that say where the model is and how to log in."""
    try:
        theirs = settings.parse(settings.read(settings.user_settings()))
    except settings.InvalidSettingsError:
        return {}  # The client ignores such a file too.
    env = theirs["env"] if isinstance(theirs.get("env"), dict) else {}
    kept = {name: as_text(env[name]) for name in env if _LOGIN_VARIABLES.fullmatch(name)}
    return {key: theirs[key] for key in theirs if key in _LOGIN_KEYS} | {"env": kept}


def own_folder_variables(folder: Path) -> dict[str, str]:
    """Return the variables that move all of the client's files there, but for its stored login."""
    # An empty value stands for the usual place, the keychain's usual entry included.
    theirs = str(claude_config_dirs()[0]) if os.environ.get("CLAUDE_CONFIG_DIR") else ""
    login = os.environ.get("CLAUDE_SECURESTORAGE_CONFIG_DIR", theirs)
    return {"CLAUDE_CONFIG_DIR": str(folder), "CLAUDE_SECURESTORAGE_CONFIG_DIR": login}


def works_in_own_folder(program: str, env: dict[str, str]) -> bool:
    """Return whether the login works there: not in old clients, nor with a key in .claude.json."""
    content = msgspec.json.encode(login_settings())
    return _is_logged_in(program, content, frozenset((env | own_folder_variables(Path())).items()))


@functools.cache
def _is_logged_in(program: str, content: bytes, env: frozenset[tuple[str, str]]) -> bool:
    return auth_status(program, content, dict(env)).exit_status == 0


def auth_status(program: str, content: bytes, env: dict[str, str]) -> ProcessResult:
    """Run `claude auth status` with these settings, in an empty folder. It calls no model."""
    with tempfile.TemporaryDirectory(prefix="ctx-stats-") as name:
        folder, file = Path(name), Path(name, "given.json")
        write_private(file, content)
        command = [program, "--settings", str(file), "auth", "status"]
        return run_in_group(command, folder, env | {"CLAUDE_CONFIG_DIR": name}, timeout=30)


def as_text(value: object) -> str:
    """Return a setting as a variable's value. The settings' parser makes every number a float."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
