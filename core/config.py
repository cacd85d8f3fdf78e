"""The user's settings, from `config.toml`. A project's own files are never read for them."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct

from .paths import Paths
from .patterns import compile_pattern
from .userfiles import read_toml

Dollars = Annotated[float, Meta(ge=0, le=1_000_000)]
Positive = Annotated[float, Meta(gt=0, le=1e9)]
Host = Annotated[str, Meta(pattern=r"^([\w.-]+|\[[0-9a-fA-F:.]+\])(:\d{1,5})?$")]
PathText = Annotated[str, Meta(pattern=r"^[^\x00]+$")]
Label = Annotated[str, Meta(min_length=1, max_length=100)]
AlertKind = Literal["budget", "limit", "loop", "waiting", "stopped"]
PackStrategy = Literal["auto", "bypass", "dump", "focused", "distill", "trace"]


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """A table of the config. An unknown key is an error: it may be a misspelt `text = false`."""


class StoreSettings(Section, frozen=True):
    text: bool = True
    max_megabytes: Positive | None = None
    max_text_days: Positive | None = None


class SummarySettings(Section, frozen=True):
    enabled: bool = True
    folder: PathText | None = None
    idle_minutes: Positive = 5


class SignalSettings(Section, frozen=True):
    verification_patterns: tuple[str, ...] = ()
    loop_threshold: Annotated[int, Meta(ge=2)] = 3

    def __post_init__(self) -> None:
        for pattern in self.verification_patterns:
            compile_pattern(pattern)


class AlertSettings(Section, frozen=True):
    """When and how to alert. Alerts are off unless `command` or `desktop` is set."""

    command: str | None = None
    desktop: bool = False
    on: tuple[AlertKind, ...] = get_args(AlertKind)
    session_budget_usd: Positive | None = None
    daily_budget_usd: Positive | None = None
    limit_percent: Annotated[float, Meta(gt=0, le=100)] = 90
    waiting_seconds: Annotated[float, Meta(ge=0, le=86_400)] = 30
    timeout_seconds: Annotated[float, Meta(gt=0, le=600)] = 10


class RuntimeSettings(Section, frozen=True):
    patience_ms: Annotated[float, Meta(ge=1, le=8_000)] = 130
    context_tokens: Annotated[int, Meta(ge=0, le=100_000)] = 2_000
    reminder_tokens: Annotated[int, Meta(ge=0, le=100_000)] = 150
    pack_strategy: PackStrategy = "auto"
    fetch_private_hosts: tuple[Host, ...] = ()


class TeamSettings(Section, frozen=True):
    """Where to send numbers. Nothing is sent unless `clickhouse` or `otlp` is set."""

    clickhouse: str | None = None
    otlp: str | None = None
    password_file: PathText | None = None
    otlp_headers_file: PathText | None = None
    otlp_signals: tuple[Literal["metrics", "traces"], ...] = ("metrics", "traces")
    ca_file: PathText | None = None
    salt: Annotated[str, Meta(min_length=16)] | None = None
    machine_label: Label | None = None
    project_labels: dict[str, Label] = {}
    exclude_projects: tuple[Annotated[str, Meta(pattern=r"[^\s/]")], ...] = ()
    every_seconds: Annotated[float, Meta(ge=1, le=86_400)] = 300
    timeout_seconds: Annotated[float, Meta(gt=0, le=600)] = 10

    def __post_init__(self) -> None:
        for url in filter(None, (self.clickhouse, self.otlp)):
            refuse_password(url)


def refuse_password(url: str) -> None:
    """Raise ValueError if the address holds a password, which `ps` and messages would show."""
    login = url.split("://", 1)[-1].rpartition("@")[0]
    in_query = re.search(r"[?&;][^=&]{0,40}(pass|pwd|token|key|secret)[^=&]{0,40}=", url, re.I)
    if ":" in login or in_query:
        raise ValueError(
            "The address holds a password. Put that in a file of mode 0600, and name the file "
            "under [team] as `password_file` (or `otlp_headers_file`)"
        )


class ModelPrice(Section, frozen=True):
    """A model's rates, in dollars per million tokens."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None
    cache_write_1h: Dollars | None = None
    modes: dict[Label, Annotated[float, Meta(ge=0, le=1_000)]] = {}
    """The factor by which each service mode, such as `fast` or `flex`, multiplies the rates."""


class Config(Section, frozen=True):
    store: StoreSettings = StoreSettings()
    summaries: SummarySettings = SummarySettings()
    signals: SignalSettings = SignalSettings()
    alerts: AlertSettings = AlertSettings()
    runtime: RuntimeSettings = RuntimeSettings()
    team: TeamSettings = TeamSettings()
    prices: dict[str, ModelPrice] = {}

    def summary_folder(self, paths: Paths) -> Path:
        if self.summaries.folder is None:
            return paths.summaries
        return paths.config_dir / os.path.expanduser(self.summaries.folder)

    def summary_folders(self, paths: Paths) -> list[Path]:
        """Return the summary folder and the default one, which may hold earlier summaries."""
        return list(dict.fromkeys([paths.summaries, self.summary_folder(paths)]))


def load_config(paths: Paths) -> Config:
    """Return the user's settings, or the defaults if there is no file. Raises UserError."""
    # A broken link is an error: the file that it led to may have said `text = false`.
    is_there = paths.config.is_symlink() or paths.config.exists()
    return read_toml(paths.config, Config) if is_there else Config()
