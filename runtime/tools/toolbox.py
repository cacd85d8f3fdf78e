"""The tools of one client's session: which are on offer, and each call's answer."""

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

from ...config import load_config
from ...errors import UserError
from ...paths import Paths, claude_config_dirs
from ...userfiles import read_toml
from ..captures import is_handle
from ..database import UnusableError
from ..parts import Part
from ..permissions import Launch, Permissions
from ..permissions.launch import arguments_of
from ..site import Site
from ..switches import parts_for
from .call import Call, Result
from .execute import Execute, execute
from .fetch import Fetch, fetch
from .read import Read, read
from .repeats import Repeats
from .search import Search, search

_OFFERS = Path(__file__).with_name("offers.toml")


class Offer(Struct, frozen=True):
    description: str
    required: list[str]
    properties: dict[str, Any]

    @property
    def schema(self) -> dict[str, Any]:
        return {"type": "object", "properties": self.properties, "required": self.required}


class Toolbox:
    def __init__(self, paths: Paths, launch: Launch, session: Callable[[], str]) -> None:
        self._paths, self._launch, self._session = paths, launch, session
        self._tools: dict[str, tuple[type, Callable[[Call, Any], Result]]] = {
            "ctx_execute": (Execute, partial(execute, Repeats())),
            "ctx_read": (Read, read),
            "ctx_search": (Search, search),
            "ctx_fetch": (Fetch, fetch),
        }
        self.offers = self._offers()

    @classmethod
    def for_client(cls, pid: int) -> "Toolbox":
        folder = Path(os.path.realpath(os.environ.get("CLAUDE_PROJECT_DIR") or "."))
        launch = Launch.of(folder, arguments_of(pid))
        return cls(Paths.from_environment(), launch, partial(_session_of, pid))

    def answer(
        self, name: str, given: Mapping[str, Any], is_cancelled: Callable[[], bool] = lambda: False
    ) -> Result:
        """The first words of an error tell the signals whose fault it was."""
        if name not in self.offers:
            return Result(f"Error: No such tool available: {name[:100]}", failed=True)
        shape, tool = self._tools[name]
        try:
            present = {key: value for key, value in given.items() if value is not None}
            asked: Any = msgspec.convert(present, shape, strict=False)
        except (msgspec.ValidationError, UnicodeError) as error:
            takes = ", ".join(self.offers[name].properties)
            problem = str(error).replace("`$.", "`")
            return Result(f"InputValidationError: {problem}. {name} takes {takes}.", failed=True)
        try:
            call = self._call(is_cancelled)
            self._check_is_on(call.site, asked)
            return tool(call, asked)
        except UnusableError as error:
            return Result(f"Error executing tool {name}: {error}", failed=True)
        except UserError as error:
            return Result(str(error), failed=True)
        except Exception as error:  # noqa: BLE001 - the border of one call, and it is counted
            advice = "Use the client's own tools."
            return Result(f"Error executing tool {name}: {error!r}. {advice}", failed=True)

    def _call(self, is_cancelled: Callable[[], bool]) -> Call:
        """Settings and rules are read for each call, so a change holds at once."""
        site = self._site()
        rules = Permissions.load(site, self._launch)
        return Call(site, self._launch.folder, self._session(), rules, time.time(), is_cancelled)

    def _check_is_on(self, site: Site, asked: object) -> None:
        """This server outlives `disable` and `uninstall`. Only the handles given out still work."""
        follows_a_handle = isinstance(asked, Read) and is_handle(asked.target)
        if not follows_a_handle and Part.TOOLS not in parts_for(site):
            raise UserError("The user has turned the ctx tools off. Use the client's own tools.")

    def _site(self) -> Site:
        return Site.at(self._launch.folder, self._paths, load_config(self._paths))

    def _offers(self) -> dict[str, Offer]:
        site = self._site()
        rules = Permissions.load(site, self._launch)
        if rules.is_misled or Part.TOOLS not in parts_for(site):
            return {}
        withheld = {
            "ctx_execute": rules.against_executing(),
            "ctx_fetch": rules.against_tool("WebFetch"),
            # Its index is stored text.
            "ctx_search": not site.config.store.text,
        }
        offers = read_toml(_OFFERS, dict[str, Offer])
        return {name: offer for name, offer in offers.items() if not withheld.get(name)}


def _session_of(pid: int) -> str:
    """The client's note of itself follows `/clear` and `/resume`, which our environment can't."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        note = claude_config_dirs()[0] / "sessions" / f"{pid}.json"
        return str(json.loads(note.read_bytes())["sessionId"])
    return os.environ.get("CLAUDE_CODE_SESSION_ID", "")
