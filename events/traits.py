"""The differences between clients that signals must allow for. Registry rows declare them."""

from collections.abc import Mapping
from enum import Enum, auto
from types import MappingProxyType
from typing import NamedTuple


class Asking(Enum):
    """What a tool puts before the user."""

    QUESTION = auto()
    PLAN = auto()
    PROPOSAL = auto()
    """A plan that ends the turn, so that the answer is the next prompt."""


class Sandbox(NamedTuple):
    """An app that runs a client in a sandbox, whose folders are not the user's."""

    log_folder: str
    """A folder name that is in the path of each such session's log."""
    own_folders: str
    """A regular expression that is found in the sandbox's own working folders."""
    project: str
    """The project name for a session to which the user gave no folder."""


class ClientTraits(NamedTuple):
    sandboxes: tuple[Sandbox, ...] = ()
    unmarked_hook_text: frozenset[str] = frozenset()
    """The ids of the clients whose logs do not mark the text that a hook added."""
    asking_tools: Mapping[str, Asking] = MappingProxyType({})
    sizes_whole_context: frozenset[str] = frozenset()
    """The ids of the clients whose size after a compaction includes their start-up text."""
