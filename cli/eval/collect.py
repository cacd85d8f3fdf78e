"""`ctx-stats eval collect`: the agent's answers to labelled prompts, with a plugin and without."""

import argparse
from pathlib import Path

from ctxstats.cli import options
from ctxstats.cli.amounts import dollars, seconds

_EPILOG = """\
Each prompt is two real sessions in an empty folder, billed to your account. It
writes DIR/baseline.jsonl and DIR/guarded.jsonl. The same command again runs
only what is missing."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    add = parser.add_argument
    add("--prompts", type=Path, required=True, metavar="FILE", help="as for `eval responses`")
    add("--out", type=Path, required=True, metavar="DIR", help="for the two response files")
    add("--model", required=True, help="such as claude-sonnet-4-5")
    add("--agent", choices=["claude", "codex"], default="claude", help="(default: claude)")
    guarded = parser.add_argument_group("what the guarded side adds (one or more)").add_argument
    guarded("--plugin-dir", type=Path, metavar="DIR", help="a Claude Code plugin")
    guarded("--guidance", type=Path, metavar="FILE", help="text for the system prompt")
    guarded("--mcp-config", type=Path, metavar="FILE", help="JSON with `mcpServers`")
    guarded("--settings", type=Path, metavar="FILE", help="the client's own settings")
    add(
        "--allow-tool",
        action="append",
        default=[],
        metavar="TOOL",
        help="one more, on both sides",
    )
    add("--timeout", type=seconds, default=300, metavar="SECONDS", help="a run's (default: 300)")
    add("--max-cost", type=dollars, metavar="USD", help="stop once this command has cost this")
    add("--replace", action="store_true", help="replace answers whose prompt or set-up has changed")
    add("--yes", "-y", action="store_true", help="with --replace, don't ask first")
    add("--dry-run", action="store_true", help="count the runs that are left; run nothing")
    options.add_json(parser)
    parser.set_defaults(refuse=parser.error)


def run(args: argparse.Namespace) -> int:
    if not (args.plugin_dir or args.guidance or args.mcp_config or args.settings):
        args.refuse("name the plugin: --plugin-dir, --guidance, --mcp-config or --settings")
    if not args.model.strip():
        args.refuse("the --model is empty")

    from ctxstats.cli.eval.collecting import collect

    return collect(args)
