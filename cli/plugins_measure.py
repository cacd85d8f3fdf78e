"""`ctx-stats plugins measure`: what a plugin adds, found by running the client with and without."""

from __future__ import annotations

import argparse
import os
import time
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from ..core.errors import UserError
from ..core.paths import Paths
from ..core.protocol import KeepMeasurements
from ..core.sanitize import one_line
from ..daemon.client import perform
from . import options
from .console import new_screen, print_json, read_store, say, warn

if TYPE_CHECKING:
    from ..clients.claude.inventory import FoundPlugin
    from ..queries.plugin_forecast import Month
    from ..signals.plugin_measurement import PluginMeasurement

EPILOG = """\
It runs each plugin's own code, with your own Claude Code, in a throw-away home
and against a scripted model. It spends nothing."""

_TIMEOUT_SECONDS = 10
_NETWORK = {
    True: "The network is cut off. Your files are not: this is no sandbox.",
    False: "This is no sandbox: only programs that obey a proxy are kept off the network.",
}


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="an installed plugin (default: each enabled one)")
    text = "a plugin that need not be installed; may be repeated"
    add("--plugin-dir", action="append", default=[], type=options.name, metavar="FOLDER", help=text)
    text = f"the longest wait for one hook or server (default: {_TIMEOUT_SECONDS})"
    add("--timeout", type=options.seconds, default=_TIMEOUT_SECONDS, metavar="SECONDS", help=text)
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    from ..clients.claude.inventory import installed_plugins
    from ..core import network_namespace
    from ..queries.plugin_forecast import forecast
    from ..views import measure_screen

    installed = installed_plugins(Path.cwd())
    plugins = _chosen(args.names, args.plugin_dir, installed)
    isolated = network_namespace.is_available()
    if not (plugins or args.json):
        screen = new_screen()
        screen.line("No plugin is enabled here.")
        screen.next_step("To weigh another:", "ctx-stats plugins measure --plugin-dir FOLDER")
        return
    measured = _weigh(plugins, isolated, args.timeout) if plugins else []
    kept = [
        each
        for each, plugin in zip(measured, plugins, strict=True)
        if not _is_draft(plugin, installed)
    ]
    month, partial = _keep_and_read_month(kept)
    rows = [
        (each, forecast(month, each, plugin.extension.hooks))
        for each, plugin in zip(measured, plugins, strict=True)
    ]
    if args.json:
        print_json(
            partial=partial,
            network_isolated=isolated,
            tokens_estimated=True,
            last_month=measure_screen.month_entry(month),
            plugins=[measure_screen.measurement_entry(*row) for row in rows],
        )
    else:
        measure_screen.show_measurements(new_screen(), rows, month)


def _chosen(
    names: list[str], folders: list[str], installed: list[FoundPlugin]
) -> list[FoundPlugin]:
    from ..clients.claude.inventory import plugin_at, plugin_named

    given = [plugin_at(Path(os.path.abspath(os.path.expanduser(each)))) for each in folders]
    if not (names or folders):
        return [each for each in installed if each.is_enabled]
    advice = "For a plugin in a folder, use --plugin-dir."
    chosen = [*(plugin_named(name, installed, advice) for name in names), *given]
    return list({(each.folder, each.extension.name): each for each in chosen}.values())


def _is_draft(plugin: FoundPlugin, installed: list[FoundPlugin]) -> bool:
    """Return whether it is an edited copy of an installed plugin, with the same version."""
    import filecmp

    own = plugin.extension
    for folder, _, other, *_ in [] if own.source else installed:
        if (other.name, other.revision) == (own.name, own.revision):
            files = (f.relative_to(folder) for f in folder.rglob("*") if f.is_file())
            _, changed, _ = filecmp.cmpfiles(folder, plugin.folder, list(files))
            if changed:
                name = one_line(own.name)
                warn(f"{name} differs from the installed one. Its result is not kept.")
                return True
    return False


def _weigh(plugins: list[FoundPlugin], isolated: bool, timeout: float) -> list[PluginMeasurement]:
    from ..bench.weighing.runner import usable_client, weigh

    program = usable_client(isolated=isolated)
    names = ", ".join(one_line(each.extension.name) for each in plugins)
    say(f"The plugins' own code will now run: {names}.")
    say("Each runs in a throw-away home, against a scripted model. Nothing is spent.")
    say(_NETWORK[isolated])
    if (load := os.getloadavg()[0]) > (os.cpu_count() or 1):
        warn(f"this machine is busy (load {load:.1f}), so delays may come out too long.")
    measured = weigh(
        plugins,
        program,
        isolated=isolated,
        timeout=timeout,
        on_progress=lambda name: say(f"Measuring {one_line(name)}…"),
    )
    say()
    return measured


def _keep_and_read_month(measured: list[PluginMeasurement]) -> tuple[Month, bool]:
    """Return the last month, and whether it is partial. A store's failure is only a warning."""
    from ..queries.plugin_forecast import Month, last_month

    paths = Paths.from_environment()
    try:
        if measured:
            perform(paths, KeepMeasurements([msgspec.json.encode(m).decode() for m in measured]))
    except (UserError, OSError) as error:
        warn(f"the measurements could not be kept: {error}")
    try:
        with read_store(paths) as store:
            return last_month(store.db, time.time()), store.partial
    except (UserError, OSError) as error:
        warn(f"your last month could not be read: {error}")
        return Month(), True
