"""A throw-away home, in which ctx-stats and the real clients run as a user would run them."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

from ctxstats.core.paths import Paths

from . import claude, codex, packages
from .processes import end_process_of, run_client, wait_until
from .terminal import in_terminal

_PYTHON_BIN = Path(sys.executable).parent
_SECONDS_TO_LAUNCH = 3


class Home:
    """At `path`, or in a temporary folder that `close` deletes. `command` is the ctx-stats to run.

    `env` inherits nothing and may be edited. In the `env` of one call, None unsets a variable.
    """

    def __init__(self, path=None, command=None):
        self._is_temporary = path is None
        self.path = Path(path or tempfile.mkdtemp(prefix="home-")).resolve()
        self.project = self.path / "project"
        self.command = Path(command or _PYTHON_BIN / "ctx-stats")
        self.env = _environment(self.path, self.command.parent)
        for folder in (self.project, self.path / "tmp"):
            folder.mkdir(parents=True, exist_ok=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    @property
    def paths(self):
        with mock.patch.dict(os.environ, self.env, clear=True):
            return Paths.from_environment()

    def run(self, *args, check=True, input=None, env=None, cwd=None, timeout=120):
        """Run ctx-stats in the project, with no terminal."""
        done = subprocess.run(
            [self.command, *map(str, args)],
            input=input or "",
            env=self._env_with(env),
            cwd=cwd or self.project,
            capture_output=True,
            encoding="utf-8",
            timeout=timeout,
        )
        return _checked(done) if check else done

    def json(self, *args, **options):
        return json.loads(self.run(*args, "--json", **options).stdout)

    def context_mode(self):
        """This home's own copy of the plugin, for `--plugin-dir`."""
        # It takes its version from a package.json in the parent folder, so that holds none.
        plugin = self.path / "plugins/context-mode"
        if not plugin.exists():
            packages.copy_context_mode(plugin)
        return plugin

    def claude(
        self,
        model,
        prompt,
        *args,
        context_mode=False,
        model_name="claude-sonnet-4-5",
        allow=claude.ALLOWED_TOOLS,
        env=None,
        **options,
    ):
        """One `claude -p` run. Returns the client's own result, with its `stderr` added."""
        plugin = ["--plugin-dir", self.context_mode()] if context_mode else []
        command = claude.command(prompt, [*plugin, *args], model_name, allow)
        done = self._client(command, model, claude.environment(model) | (env or {}), **options)
        return json.loads(done.stdout) | {"stderr": done.stderr}

    @contextmanager
    def claude_in_terminal(self, model, *args, model_name="claude-sonnet-4-5", cwd=None, env=None):
        """The interactive client, once it is ready for a prompt."""
        claude.skip_first_questions(self.path, cwd or self.project)
        command = claude.interactive_command(args, model_name)
        env = claude.environment(model) | (env or {})
        with self.terminal(*command, servers=[model], cwd=cwd, env=env) as terminal:
            terminal.sees("❯")
            yield terminal
        if model.failures:
            raise model.failures[0]

    def terminal(self, *command, servers=(), cwd=None, env=None, **options):
        return in_terminal(command, servers, self._env_with(env), cwd or self.project, **options)

    def codex(self, model, prompt, *args, model_name="gpt-5.5", env=None, **options):
        """One `codex exec --json` run. Returns the events that it printed."""
        done = self._client(codex.command(model, prompt, args, model_name), model, env, **options)
        return [json.loads(line) for line in done.stdout.split("\n") if line]

    @contextmanager
    def codex_in_terminal(
        self, model, *args, model_name="gpt-5.5", cwd=None, env=None, ready="default ·"
    ):
        """The interactive client with no shared server, once its screen shows `ready`."""
        codex.configure(self.path / ".codex", model, model_name, cwd or self.project)
        command = codex.interactive_command(args)
        with self.terminal(*command, servers=[model], cwd=cwd, env=env) as terminal:
            terminal.sees(ready)
            yield terminal
        if model.failures:
            raise model.failures[0]

    def with_model(self, model, *command, env=None, **options):
        """Run a program that starts clients itself. The home's settings must name the model."""
        return self._client(command, model, env, **options)

    def end_daemon(self):
        """End this home's daemon, if it has one."""
        paths = self.paths
        # A session's last hook may have launched a daemon that has no lease yet.
        wait_until(lambda: not _is_launching(paths), _SECONDS_TO_LAUNCH)
        with suppress(OSError, ValueError):
            end_process_of(self.path, int(paths.lease.read_text().partition("\n")[0]))

    def remove(self, folder):
        """Delete a folder at once, though a daemon or a server may be writing in it."""
        aside = Path(tempfile.mkdtemp(dir=self.path.parent))
        folder.rename(aside / "removed")
        shutil.rmtree(aside, ignore_errors=True)

    def close(self):
        self.end_daemon()
        paths = self.paths
        with suppress(OSError):
            paths.guard_script.unlink()  # The guard's server then exits.
        if paths.socket.parent != paths.state:
            shutil.rmtree(paths.socket.parent, ignore_errors=True)
        if self._is_temporary:
            shutil.rmtree(self.path, ignore_errors=True)

    def _client(self, command, model, env, pages=None, cwd=None, timeout=120, check=True):
        servers = [model, pages] if pages else [model]
        done = run_client(command, servers, self._env_with(env), cwd or self.project, timeout)
        if model.failures:
            raise model.failures[0]
        return _checked(done) if check else done

    def _env_with(self, changes):
        return {k: str(v) for k, v in (self.env | (changes or {})).items() if v is not None}


def _environment(home, command_folder):
    own = [home / ".local/bin", command_folder, _PYTHON_BIN]
    clients = [packages.CLAUDE.bin, packages.CODEX.bin, packages.NODE.folder / "bin"]
    return {
        "HOME": str(home),
        "PATH": os.pathsep.join(dict.fromkeys(map(str, [*own, *clients, "/usr/bin", "/bin"]))),
        "TMPDIR": str(home / "tmp"),
        "LANG": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8",
        "TERM": "xterm-256color",
        "TZ": "UTC",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
    }


def _is_launching(paths):
    try:
        age = time.time() - paths.launch_stamp.stat().st_mtime
        return 0 <= age < _SECONDS_TO_LAUNCH and not paths.lease.exists()
    except OSError:
        return False


def _checked(done):
    if done.returncode:
        command = " ".join(map(str, done.args))
        raise AssertionError(f"{command} exited {done.returncode}:\n{done.stdout}\n{done.stderr}")
    return done
