"""The parts of the interface that the code declares: no command has to run to list them."""

import argparse
import asyncio
import re
import tomllib
from typing import get_args

import ctxstats
from ctxstats.bench.suite import Suite
from ctxstats.cli.examples import EXIT_CODES
from ctxstats.cli.main import COMMANDS, parser_of
from ctxstats.cli.parser import sub_commands
from ctxstats.core.config import Config
from ctxstats.daemon.listeners.alerts import Alert, _fields
from ctxstats.evals.responses.rubric import Rubric
from ctxstats.events.profile import Profile
from ctxstats.events.reports import AnyReport
from ctxstats.mcp_server.server import Server
from ctxstats.runtime.parts import Part
from ctxstats.runtime.routing import rule_book
from ctxstats.signals.catalogue import SIGNALS
from ctxstats.views.export_tables import event_table, session_table
from installing import CHECKOUT

from .shapes import Shape, of_type, of_value, specimen

_FILES = {"config": Config, "profile": Profile, "suite": Suite, "rubric": Rubric}
_TAKES = {0: "switch", None: "value", "?": "optional value", "*": "any values", "+": "values"}


def lines():
    yield f"python ctxstats.__version__ {type(ctxstats.__version__).__name__}"
    yield from (f"exit-code {code}" for code in EXIT_CODES)
    yield from (f"runtime-part {part}" for part in Part)
    yield from (f"signal {signal.id} {signal.type}" for signal in SIGNALS.values())
    for name, parser in parsers():
        yield f"command {name}"
        yield from (f"command {name}: {line}" for line in _arguments(parser))
    for name, declared in _FILES.items():
        yield from _keys(name, declared)
    for report in get_args(AnyReport):
        yield from _keys(f"report {report.__struct_config__.tag}", report)
    for name, table in (("export", session_table(())), ("export --events", event_table(()))):
        yield from (f"column {name}: {key} {kind.__name__}" for key, kind in table.columns.items())
    yield from (f"alert: {line}" for line in Shape(of_value(_fields(specimen(Alert)))).lines())
    yield from _routing()
    yield from _variables()
    yield from _tools()


def parsers():
    waiting = [parser_of(name) for name in ("overview", *COMMANDS)]
    while waiting:
        parser = waiting.pop()
        waiting += [inner for _, inner in sub_commands(parser).values()]
        yield parser.prog.removeprefix("ctx-stats "), parser


def _arguments(parser):
    unlisted = (argparse._HelpAction, argparse._SubParsersAction)
    actions = [each for each in parser._actions if not isinstance(each, unlisted)]
    places = [each for each in actions if not each.option_strings]
    for action in (each for each in actions if each.help != argparse.SUPPRESS):
        for name in action.option_strings or [f"argument {places.index(action) + 1}"]:
            needed = " (required)" if action.option_strings and action.required else ""
            yield f"{name} {_TAKES.get(action.nargs, action.nargs)}{needed}"
            yield from (f"{name} = {choice}" for choice in action.choices or ())
            if isinstance(action, argparse._AppendAction):
                yield f"{name} may be repeated"


def _keys(name, declared):
    return (f"{name}: {line}" for line in Shape(of_type(declared)).lines())


def _routing():
    """List routing's keys and default rules, which a user's file changes by name."""
    shape = Shape(of_type(dict[str, rule_book.Rule], ".rules"))
    yield from (f"routing: {line}" for line in shape.lines())
    yield from (f"routing: .rules.*.{key} may be one string" for key in rule_book._LIST_KEYS)
    yield from (f"routing-default {name}" for name in rule_book._defaults())


def _variables():
    """List our environment variables that the docs name and the source still has."""
    ours = re.compile(r"\bCTX_STATS_[A-Z_]+")

    def named_in(files):
        return {name for file in files for name in ours.findall(file.read_text("utf-8"))}

    folders = [file.parent for file in CHECKOUT.glob("*/__init__.py")]
    source = [*CHECKOUT.glob("*.py"), *(file for each in folders for file in each.rglob("*.py"))]
    documented = named_in((CHECKOUT / "docs").glob("*.md"))
    return (f"variable {name}" for name in documented & named_in(source))


def _tools():
    for tool in asyncio.run(Server().list_tools()):
        yield from _tool(f"mcp {tool.name}", tool.input_schema)
        result = Shape(_of_schema(tool.output_schema, tool.output_schema))
        yield from (f"mcp {tool.name} returns: {line}" for line in result.lines())
    offers = tomllib.loads((CHECKOUT / "runtime/tools/offers.toml").read_text("utf-8"))
    for name, offer in offers.items():
        yield from _tool(f"runtime-tool {name}", offer)


def _tool(name, schema):
    yield name
    yield from (f"{name}: {line}" for line in Shape(_of_schema(schema, schema)).lines())
    optional = schema["properties"].keys() - schema.get("required", ())
    yield from (f"{name}: .{argument} may be left out" for argument in optional)


def _of_schema(schema, root, path=""):
    if "$ref" in schema:
        schema = root["$defs"][schema["$ref"].rpartition("/")[2]]
    if kind := schema.get("type", "enum" in schema and "string"):
        yield path, kind
    yield from ((path, f"= {choice}") for choice in schema.get("enum", ()))
    inner = [(each, path) for each in schema.get("anyOf", ())]
    inner += [(each, f"{path}.{key}") for key, each in schema.get("properties", {}).items()]
    steps = {"items": "[]", "additionalProperties": ".*"}
    inner += [(schema[key], path + step) for key, step in steps.items() if schema.get(key)]
    for each, place in inner:
        yield from _of_schema(each, root, place)
