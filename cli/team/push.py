"""`ctx-stats team push`: send what the team's servers lack."""

import argparse

from ...errors import UserError


def configure(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> int:
    raise UserError("`team push` is not built yet.")
