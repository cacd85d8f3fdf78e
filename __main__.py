"""`python -m ctxstats`: the same as the `ctx-stats` command."""

from .cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
