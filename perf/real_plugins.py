"""The shipped profiles of other people's plugins, against those plugins in the real client.

Every value is counted from the script. The first run installs about 2 GB beside the clients.
`python perf/real_plugins.py [NAME…]` tries the checkout.
"""

import argparse
import subprocess
import sys
from importlib import import_module
from pathlib import Path

PLUGINS = ("claude_mem", "older_claude_mem", "serena", "claude_context", "headroom")


def measure(wheel):
    from harness import Figure

    for name in PLUGINS:
        # A process of its own, since a plugin and its mocks share one network namespace.
        command = [sys.executable, __file__, f"--command={wheel.command}", name]
        done = subprocess.run(command, capture_output=True, text=True)
        *wrong, tried = done.stdout.splitlines() or [done.stderr]
        beside = "\n          ".join([tried, *wrong])
        yield Figure(f"wrong with {name}", len(wrong) or done.returncode, "", 0, beside)


def main():
    from rig import install_all, isolate, network

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=PLUGINS)
    parser.add_argument("--command", help="the ctx-stats to run")
    args = parser.parse_args()
    plugins = [import_module(f"third_party.{name}") for name in args.names]
    install_all()
    for package in (package for plugin in plugins for package in plugin.PACKAGES):
        package.install()
    isolate()
    if not network.is_isolated():
        return "These plugins are run only where they can't reach the network."

    readings = [each for plugin in plugins for each in _readings(plugin, args.command)]
    wrong = [f"{name} is {found}, not {right}" for name, found, right in readings if found != right]
    print(*wrong, f"of {len(readings)} readings", sep="\n")
    return int(bool(wrong))


def _readings(plugin, command):
    from real_sessions import settled
    from rig import Home
    from third_party import shop

    with Home(command=command) as home:
        shop.create(home)
        home.run("install")
        for session, expected in plugin.sessions(home):
            found = settled(home, expected, session)
            yield from ((name, found[name], right) for name, right in expected.items())


if __name__ == "__main__":
    sys.path.insert(1, str(Path(__file__).resolve().parents[1] / "tests/support"))
    sys.exit(main())
