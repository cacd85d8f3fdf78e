"""Plugins whose cost is known, for `plugins measure` to find."""

import json
import shlex
import sys

from rig import Model, packages

# A server with no dependencies, which starts at once. Its argument is a file of what it offers.
_SERVER = """\
import json, sys
offer = json.load(open(sys.argv[1]))
for request in map(json.loads, sys.stdin):
    if request["method"] == "initialize":
        result = {
            "protocolVersion": request["params"]["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "known", "version": "1"},
            "instructions": offer["instructions"],
        }
    else:
        result = {"tools": offer["tools"]}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


class Plugin:
    def __init__(self, parent, name):
        self.name, self.folder = name, parent / name
        self._hooks, self._servers = {}, {}
        self.write(".claude-plugin/plugin.json", json.dumps({"name": name, "version": "1.0.0"}))

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)
        return self

    def hook(self, event, command, matcher="", **options):
        hook = {"type": "command", "command": command, **options}
        self._hooks.setdefault(event, []).append({"matcher": matcher, "hooks": [hook]})
        return self.write("hooks/hooks.json", json.dumps({"hooks": self._hooks}))

    def injects(self, event, text, matcher="", seconds=0):
        answer = {"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}
        self.write(f"{event}.json", json.dumps(answer))
        command = f'sleep {seconds}; cat "$CLAUDE_PLUGIN_ROOT/{event}.json"'
        return self.hook(event, command, matcher)

    def skill(self, name, description):
        text = f"---\nname: {name}\ndescription: {json.dumps(description)}\n---\nDo it.\n"
        return self.write(f"skills/{name}/SKILL.md", text)

    def server(self, name, **entry):
        self._servers[name] = entry
        return self.write(".mcp.json", json.dumps({"mcpServers": self._servers}))

    def tools(self, descriptions, instructions=""):
        tools = [
            {"name": f"tool_{n}", "description": text, "inputSchema": {"type": "object"}}
            for n, text in enumerate(descriptions)
        ]
        self.write("offer.json", json.dumps({"tools": tools, "instructions": instructions}))
        self.write("server.py", _SERVER)
        files = ["${CLAUDE_PLUGIN_ROOT}/server.py", "${CLAUDE_PLUGIN_ROOT}/offer.json"]
        return self.server("tools", command=sys.executable, args=files)


def python(code):
    return shlex.join([sys.executable, "-I", "-S", "-c", code])


def install(home, *plugins, entries=None):
    """Install plugins of one parent folder, which becomes a marketplace. `entries` adds to them."""
    market = plugins[0].folder.parent
    listed = [
        {"name": each.name, "source": f"./{each.name}", **(entries or {}).get(each.name, {})}
        for each in plugins
    ]
    (market / ".claude-plugin").mkdir(exist_ok=True)
    catalogue = {"name": "local", "owner": {"name": "Tests"}, "plugins": listed}
    (market / ".claude-plugin/marketplace.json").write_text(json.dumps(catalogue))
    plugin_command(home, "marketplace", "add", market)
    for each in plugins:
        plugin_command(home, "install", f"{each.name}@local")


def plugin_command(home, *words):
    home.with_model(Model(), packages.CLAUDE.bin / "claude", "plugin", *words)


def folders(*plugins):
    return [word for each in plugins for word in ("--plugin-dir", each.folder)]
