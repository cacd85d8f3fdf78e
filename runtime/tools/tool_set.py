"""The tools of one client session: which are offered, and the answer to each call."""

import json
import os
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from ...core.config import load_config
from ...core.errors import UserError
from ...core.paths import Paths
from ...core.userfiles import read_toml
from ..parts import Part
from ..permissions.callers import Caller, remove_old_notes, take_caller
from ..permissions.checker import Permissions
from ..permissions.launch import Launch, client_session_file, find_client
from ..storage.captures import is_handle
from ..storage.database import DatabaseUnavailableError
from ..switches import enabled_parts
from ..workspace import Workspace
from .call import ToolCall, ToolResponse
from .ctx_execute import ExecuteArguments, RepeatDetector, execute
from .ctx_fetch import FetchArguments, fetch
from .ctx_read import ReadArguments, read
from .ctx_search import SearchArguments, search


class ToolSpec(Struct, frozen=True):
    """What the model is told about a tool, from offers.toml."""

    description: str
    required: list[str]
    properties: dict[str, Any]

    @property
    def schema(self) -> dict[str, Any]:
        return {"type": "object", "properties": self.properties, "required": self.required}


class ToolSet:
    def __init__(self, paths: Paths, launch: Launch, session: Callable[[], str]) -> None:
        self._paths, self._launch, self._session = paths, launch, session
        self._tools: dict[str, tuple[type, Callable[[ToolCall, Any], ToolResponse]]] = {
            "ctx_execute": (ExecuteArguments, partial(execute, RepeatDetector())),
            "ctx_read": (ReadArguments, read),
            "ctx_search": (SearchArguments, search),
            "ctx_fetch": (FetchArguments, fetch),
        }
        self._withheld: dict[str, str] = {}
        self.offers = self._offered_tools()

    @classmethod
    def for_client(cls) -> "ToolSet":
        folder = Path(os.path.realpath(os.environ.get("CLAUDE_PROJECT_DIR") or "."))
        pid, launch = find_client(folder)
        remove_old_notes(paths := Paths.from_environment())
        return cls(paths, launch, partial(_session_of, pid))

    def answer(
        self,
        name: str,
        given: Mapping[str, Any],
        is_cancelled: Callable[[], bool] = lambda: False,
        call_id: str = "",
    ) -> ToolResponse:
        """Run a tool. An error's first words tell the signals whose fault it was, so keep them."""
        # Claude Code gives an id to each call that a model makes.
        is_noted = self._launch.is_claude and call_id
        caller = take_caller(self._paths, call_id) if is_noted else Caller(self._session())
        if name not in self.offers:
            why = self._withheld.get(name, "")
            return ToolResponse(f"Error: No such tool available: {name[:100]}{why}", failed=True)
        shape, tool = self._tools[name]
        try:
            present = {key: value for key, value in given.items() if value is not None}
            args: Any = msgspec.convert(present, shape, strict=False)
        except (msgspec.ValidationError, UnicodeError) as error:
            takes = ", ".join(self.offers[name].properties)
            problem = "InputValidationError: " + str(error).replace("`$.", "`")
            return ToolResponse(f"{problem}. {name} takes {takes}.", failed=True)
        try:
            call = self._call(caller, is_cancelled)
            self._check_is_on(call.workspace, args)
            return tool(call, args)
        except DatabaseUnavailableError as error:
            return ToolResponse(f"Error executing tool {name}: {error}", failed=True)
        except UserError as error:
            return ToolResponse(str(error), failed=True)
        except Exception as error:  # noqa: BLE001 - one failing call must not end the server
            advice = "Use the client's own tools."
            return ToolResponse(f"Error executing tool {name}: {error!r}. {advice}", failed=True)

    def _call(self, caller: Caller, is_cancelled: Callable[[], bool]) -> ToolCall:
        """Load the settings and rules for one call, so that a change applies at once."""
        workspace = self._workspace()
        rules = Permissions.load(workspace, self._launch, caller)
        session = caller.session or self._session()
        return ToolCall(workspace, self._launch.folder, session, rules, time.time(), is_cancelled)

    def _check_is_on(self, workspace: Workspace, args: object) -> None:
        """Refuse once the tools are off, except to read a handle: the server outlives `disable`."""
        follows_a_handle = isinstance(args, ReadArguments) and is_handle(args.target)
        if not follows_a_handle and Part.TOOLS not in enabled_parts(workspace):
            raise UserError("The user has turned the ctx tools off. Use the client's own tools.")

    def _workspace(self) -> Workspace:
        return Workspace.at(self._launch.folder, self._paths, load_config(self._paths))

    def _offered_tools(self) -> dict[str, ToolSpec]:
        """Return the tools to list. A tool that is only blocked stays listed, to say why."""
        workspace = self._workspace()
        rules = Permissions.load(workspace, self._launch)
        if rules.is_misled or Part.TOOLS not in enabled_parts(workspace):
            return {}
        for name in filter(rules.withholds, self._tools):
            self._withheld[name] = f". {rules.refusal_to_use(name)}"
        if not workspace.config.store.text:
            self._withheld["ctx_search"] = ". It needs an index, and store.text is off."
        offers = read_toml(Path(__file__).with_name("offers.toml"), dict[str, ToolSpec])
        return {name: spec for name, spec in offers.items() if name not in self._withheld}


def _session_of(pid: int) -> str:
    """Return the client's session from its own file, which follows `/clear` and `/resume`."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        return str(json.loads(client_session_file(pid).read_bytes())["sessionId"])
    return os.environ.get("CLAUDE_CODE_SESSION_ID", "")
