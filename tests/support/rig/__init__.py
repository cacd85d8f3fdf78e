"""Drives the real Claude Code and Codex against scripted models on loopback.

A client gets a throw-away home, a clean environment, a dummy key and, wherever one can be made,
a network namespace with loopback only. A test that runs one is marked `clients`:

    model = Model([step(tool("Bash", command="ls")), step(say("Two files."))])
    result = home.claude(model, "List the files")

With `meter=Meter()` the model bills real tokens through a prompt cache, and `true_costs(meter)`
says what each part of the input cost.

`with home.claude_in_terminal(model) as terminal` drives the interactive client by its keys.

A script outside pytest starts with `install_all()` and `isolate()`, then uses `with Home()`.
"""

from .claude import FULL_CONTEXT, Model, ctx
from .codex import CodexModel, apply_patch, shell, update_plan
from .home import Home
from .meter import Meter
from .network import isolate
from .packages import index_env, install_all
from .pages import Pages
from .processes import wait_until
from .script import Tokens, say, step, think, tool
from .terminal import ENTER, ESCAPE
from .tokenizer import count_tokens
from .true_costs import true_costs

__all__ = [
    "ENTER",
    "ESCAPE",
    "FULL_CONTEXT",
    "CodexModel",
    "Home",
    "Meter",
    "Model",
    "Pages",
    "Tokens",
    "apply_patch",
    "count_tokens",
    "ctx",
    "index_env",
    "install_all",
    "isolate",
    "say",
    "shell",
    "step",
    "think",
    "tool",
    "true_costs",
    "update_plan",
    "wait_until",
]
