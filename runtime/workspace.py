"""The work tree that the runtime serves, with the user's settings and the project's data."""

import os
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from sqlite3 import Connection

from ..core.checkout import find_checkout
from ..core.config import Config
from ..core.paths import Paths
from ..events.measures import content_hash
from .storage.database import open_database


@dataclass(frozen=True)
class Workspace:
    paths: Paths
    config: Config
    top: Path  # The top folder of the work tree, or the folder itself outside a repository.
    project: Path  # The main work tree. All of a repository's work trees share one database.

    @classmethod
    def at(cls, folder: str | Path, paths: Paths, config: Config) -> "Workspace":
        real = os.path.realpath(folder)
        top, project = find_checkout(real) or (real, real)
        return cls(paths, config, Path(top), Path(project))

    @property
    def database(self) -> Path:
        return self.paths.runtime / f"{content_hash(os.fsencode(self.project))}.db"

    def db(self) -> AbstractContextManager[Connection]:
        """Open the project's database, creating it if needed."""
        return open_database(self.database)
