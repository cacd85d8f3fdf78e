"""The examples that end each command's help, and the exit codes. A test parses every example."""

EXAMPLES: dict[str, dict[str, str]] = {
    "": {"": "", "--project shop": "one project's overview"},
    "show": {
        "": "this project's latest session",
        "258c --cost": "why that one cost what it did",
        "--at peak": "what its largest request held",
        "--lost": "what compaction dropped",
    },
    "watch": {"": "beside a running session", "--json": "a line for each change"},
    "sessions": {"--since 7d": "", "--project shop --json": ""},
    "read": {"": "this project's latest session", "258c --full": "with every input and result"},
    "search": {
        "KeyError cart": "text that has both words",
        "'\"keep prices in cents\"' --kind prompt": "",
        "pytest --file cart.py --since 30d": "",
    },
    "usage": {
        "--since 7d": "a row for each day",
        "--by part --since 7d": "where the money went, and what changed",
        "--by tool": "which tools fill the context",
        "--by project --since 2026-01-01 --csv": "",
    },
    "limits": {
        "": "the current windows, and a few earlier ones",
        "--since 2d": "every window of two days in full",
        "--session 258c --json": "how many more of its requests fit",
    },
    "prices": {"": "", "update": ""},
    "prices update": {
        "": "download the latest list",
        "--from prices.json": "on a machine with no network",
    },
    "projects": {"": "", "join shop shop-fix": "", "--json": ""},
    "projects join": {"shop shop-fix": "shop-fix was a worktree of shop"},
    "projects split": {"~/code/shop-fix": ""},
    "projects rename": {"work/api billing": "", "billing --reset": ""},
    "plugins": {"--since 30d": "", "--project shop --json": ""},
    "plugins measure": {
        "": "every enabled plugin",
        "context-mode --json": "",
        "--plugin-dir ./new-plugin": "before you install it",
    },
    "export": {
        "--open": "the latest session, as a page",
        "--since 7d --format md --share": "a note to paste to a lead",
        "--all --events --output events.parquet": "",
    },
    "pack": {
        "'the cart total ignores coupons'": "",
        "--strategy trace apply_coupon": "a symbol, its callers and what it calls",
        "--budget 500 --json": "the task comes from standard input",
    },
    "bench": {"init": "", "run bench.toml --out results": ""},
    "bench judge": {"runs.csv --baseline control": "", "runs.csv --output report.html": ""},
    "bench init": {"": "writes bench.toml", "--plugin context-mode --from-history 10": ""},
    "bench report": {
        "results": "",
        "results --format html --open": "as a page",
        "results --format md --share": "safe to publish",
    },
    "bench run": {
        "bench.toml --rehearse": "set-up and gates, for free",
        "bench.toml --dry-run": "the plan and its spend",
        "bench.toml --out results --max-cost 5": "",
    },
    "bench trial": {
        "context-mode": "in place of `claude`",
        "context-mode -- --continue": "",
        "runtime": "ctx-stats' own runtime",
        "compact-at:120k": "a fix, before you apply it",
    },
    "eval": {"corpus cases --analyzer ./analyze": ""},
    "eval responses": {"--prompts prompts --baseline off --guarded on --rubric r.toml": ""},
    "eval collect": {"--prompts p.jsonl --plugin-dir plug --model opus --out a": ""},
    "eval judge": {
        "--dry-run": "all that would be sent",
        "258c --signal plan": "one score of one session",
        "--all --since 7d --yes": "",
    },
    "eval calibrate": {"": "", "--at-least 10": "a larger sample"},
    "eval corpus": {
        "cases --analyzer 'python3 analyzer.py'": "every case must pass",
        "cases --analyzer ./analyze --min accuracy=0.95 --junit corpus.xml": "",
    },
    "fix": {"": "what is in force", "apply compact-at:120k": ""},
    "fix apply": {
        "compact-at:120k": "in this project",
        "no-server:github --user": "in every project",
        "cache:1h --dry-run": "only the check and the diff",
    },
    "fix undo": {"compact-at:120k": "", "no-server:github --user --yes": ""},
    "fix list": {"": "", "--json": ""},
    "guard": {"enable --max-cost 20": "", "status": ""},
    "guard enable": {
        "--max-cost 20": "dollars for each session",
        "--max-limit 80 --max-subagents 10": "beside the caps already set",
        "--max-cost 5 --project": "only in this project",
    },
    "guard allow": {"": "the session that was stopped last", "258c": ""},
    "guard status": {"": "", "--json": ""},
    "guard disable": {"": "", "--project": "only this project's own caps"},
    "runtime": {"enable": "", "status": ""},
    "runtime enable": {
        "": "in every project",
        "--project": "only in this one",
        "--scope context+plan": "a named set of parts",
        "terse": "one more part",
    },
    "runtime disable": {"": "", "routing --project": "one part, in this project"},
    "runtime plan": {"": "the latest session's", "258c --version 1": "as first written"},
    "runtime status": {"": "", "--json": ""},
    "runtime memory": {
        "list": "",
        "add 'Prices are kept in cents' --file cart.py": "",
        "add 'Deploy from the release branch' --topic deploy": "",
        "forget 3fa9": "",
    },
    "runtime handoff": {"": "this project's latest session", "258c --json": ""},
    "runtime serve": {"": "a client starts it: see `ctx-stats runtime enable`"},
    "compare": {
        "--plugin context-mode --since 30d": "",
        "--model opus sonnet --project shop": "",
        "--trial context-mode": "the result so far",
    },
    "install": {
        "": "record every project, or repair",
        "--project": "only this one",
        "--statusline": "with the status line",
        "--codex": "with Codex recorded live",
        "--mcp --dry-run": "what adding the MCP server would change",
    },
    "uninstall": {
        "": "keep the data",
        "--codex": "take the hooks out of only Codex",
        "--purge --dry-run": "what deleting it too would remove",
        "--purge --yes": "delete it too",
    },
    "doctor": {"": "", "--json": ""},
    "demo": {"": "", "--all": ""},
    "config": {"": "", "--json": ""},
    "completion": {
        "bash > ~/.local/share/bash-completion/completions/ctx-stats": "",
        "zsh > ~/.zfunc/_ctx-stats": "",
        "fish > ~/.config/fish/completions/ctx-stats.fish": "",
    },
    "daemon": {"status": "", "stop": ""},
    "daemon run": {"": ""},
    "daemon start": {"": ""},
    "daemon stop": {"": ""},
    "daemon status": {"--json": ""},
    "signals": {"": "", "--json": ""},
    "explain": {"cache_breaks": "in this project's latest session", "search_hit_rate 258c": ""},
    "whatif": {
        "--since 30d": "every lever, ranked",
        "--compact-at 150k --cache 1h": "",
        "--shrink all=50%": "the most that an output saver could give",
    },
    "advise": {"--since 30d": "", "--plugin ~/recipes": "a plugin against your habits"},
    "import": {
        "": "all that this machine has",
        "--totals": "only sums, for now",
        "~/backup/projects": "one folder, once",
    },
    "emit": {"reports.jsonl": "", "--session 258c7280 < report.json": ""},
    "annotate": {
        "258c --relevant src/cart.py tests/": "",
        "258c --task checkout --tag arm=baseline": "",
    },
    "store": {"prune --older-than 90d": "", "forget 258c": ""},
    "store prune": {"--older-than 6mo --dry-run": "", "--max-megabytes 500": ""},
    "store forget": {"258c 9be0": "", "--project shop": ""},
    "store rebuild": {"": ""},
    "team": {"push --dry-run": "all that would be sent", "push": ""},
    "team push": {
        "": "to the servers under [team] in config.toml",
        "--clickhouse clickhouse://laptop@stats.example.com/team --dry-run": "",
        "--otlp http://localhost:4318 --since 7d": "",
    },
    "team init": {
        "--clickhouse clickhouse://localhost/team": "",
        "--cluster main": "on each shard of that cluster",
    },
    "team usage": {"--since 30d --by project": "", "--by machine --csv": ""},
    "team retire": {"--clickhouse clickhouse://old.example.com/team": ""},
    "team signals": {"--since 30d": "", "--project shop --json": ""},
    "team compare": {"--plugin context-mode --since 30d": "", "--model opus sonnet --all": ""},
    "ui": {"": "opens in your browser", "--no-open --port 8377": "prints the address"},
    "mcp": {"": "a client starts it: see `ctx-stats install --mcp`"},
    "statusline": {"< input.json": "Claude Code sends the input"},
    "help": {"--all": "", "usage": "", "store prune": ""},
}
"""For each command, the words that follow it and a remark."""

EXIT_CODES = {
    0: "done, even if nothing matched or the answer is marked partial",
    1: "refused or failed, with the reason on standard error; `doctor` or `eval` found a problem",
    2: "the command line is wrong (`emit` exits 1, since 2 from a hook blocks the session)",
    130: "interrupted with Ctrl-C",
    141: "whatever read the output closed the pipe",
}


def examples_of(prog: str) -> list[str]:
    """Return a command's examples as lines for a shell, with their remarks aligned."""
    found = EXAMPLES.get(prog.removeprefix("ctx-stats").strip(), {})
    lines = {f"{prog} {words}".strip(): remark for words, remark in found.items()}
    width = max((len(line) for line, remark in lines.items() if remark), default=0)
    return [f"{line:<{width}}  # {remark}" if remark else line for line, remark in lines.items()]
