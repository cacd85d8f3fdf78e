"""The kinds of waste that are told apart, in words that are safe to share."""

from enum import StrEnum

from msgspec import Struct


class Habit(StrEnum):
    """Work done again, or else long output from one public family of commands."""

    REREAD = "reread"
    BLIND_RETRY = "blind_retry"
    FILE_READ = "file_read"
    SEARCH = "search"
    LISTING = "listing"
    GIT_DIFF = "git_diff"
    GIT_LOG = "git_log"
    PYTEST = "pytest"
    UNITTEST = "unittest"
    JEST = "jest"
    VITEST = "vitest"
    NPM_SCRIPT = "npm_script"
    NPM_INSTALL = "npm_install"
    PIP_INSTALL = "pip_install"
    CARGO = "cargo"
    MAVEN = "maven"
    MAKE = "make"
    RUFF = "ruff"
    CURL = "curl"
    CONTAINER_LOGS = "container_logs"
    OTHER_COMMAND = "other_command"
    MCP_TOOL = "mcp_tool"


class Waste(Struct):
    """One habit in one session."""

    habit: Habit
    calls: int
    tokens: int
    cost_usd: float | None
    """Of carrying those tokens; None where a model has no price."""
