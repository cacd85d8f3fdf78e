"""The differences between clients that signals must allow for. Registry rows declare them."""

from typing import NamedTuple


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
