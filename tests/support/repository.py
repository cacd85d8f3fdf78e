"""A git repository for tests, untouched by the user's own git settings."""

import os
import subprocess
from pathlib import Path

_IDENTITY = ("-c", "user.name=Test", "-c", "user.email=test@example.com")


class Repository:
    def __init__(self, path, *, create=True):
        self.path = Path(path)
        if create:
            self.path.mkdir(parents=True, exist_ok=True)
            self.git("init", "--initial-branch=main")

    def git(self, *words, at=None):
        env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        if at:
            env["GIT_AUTHOR_DATE"] = env["GIT_COMMITTER_DATE"] = f"@{int(at)} +0000"
        command = ["git", *_IDENTITY, *map(str, words)]
        done = subprocess.run(command, cwd=self.path, env=env, capture_output=True, check=True)
        return done.stdout.decode()

    def write(self, *names):
        """Add a line to each."""
        for name in names:
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            with (self.path / name).open("a") as file:
                file.write("x = 1\n")
        return self

    def commit(self, *names, at=None):
        self.write(*names).git("add", "--all")
        self.git("commit", "-m", "Change", at=at)
        return self

    def worktree(self, path):
        self.git("worktree", "add", path)
        return Repository(path, create=False)
