"""`ctx-stats fix list`: each fix, what its check found, and whether it is still in force."""

import argparse
from pathlib import Path

from ...bench.fixing import records, screens
from ...clients.claude import settings
from ...core.paths import Paths
from .. import options
from ..console import new_screen, print_json


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    fixes = records.load(Paths.from_environment())
    if args.json:
        print_json(fixes=[screens.fix_entry(fix) for fix in reversed(fixes)])
    else:
        screens.show_fixes(new_screen(), fixes, str(settings.settings_project(Path.cwd())))
