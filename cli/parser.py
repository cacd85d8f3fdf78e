"""The parser of every command. What only help and mistakes need is imported when they happen."""

import argparse
import sys
from typing import Any, NoReturn

from ctxstats.core.errors import UserError

WRONG_USE = 2

FILTERS = ("--since", "--until", "--project", "--machine", "--file")


class _Store(argparse.Action):
    """Stores a value, and refuses a filter that is empty or repeated, which would be ignored."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: object,
        option_string: str | None = None,
    ) -> None:
        if option_string in FILTERS:
            if values == "":
                parser.error(f"{option_string} is empty")
            if getattr(namespace, self.dest) != self.default:
                parser.error(f"{option_string} takes one value, and was given twice")
        setattr(namespace, self.dest, values)


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:  # noqa: ANN401 - argparse passes them on
        # An abbreviation would stop working when a later version adds a flag.
        super().__init__(**options, allow_abbrev=False, formatter_class=_formatter)
        self.register("action", None, _Store)

    def format_help(self, *args: Any, **options: Any) -> str:  # noqa: ANN401 - some since 3.15
        from ctxstats.cli.examples import examples_of

        examples = "".join(f"  {line}\n" for line in examples_of(self.prog))
        return super().format_help(*args, **options) + (examples and f"\nexamples:\n{examples}")

    def error(self, message: str) -> NoReturn:
        from ctxstats.cli.mistakes import complaint

        if (choices := sub_commands(self)) and "arguments are required" in message:
            message = f"an action is required.\nChoose from: {', '.join(choices)}"
        print(complaint(self.prog, message), file=sys.stderr)
        raise SystemExit(WRONG_USE)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:  # noqa: ANN401
        """A sub-command refuses what is left over itself, since only it knows its flags."""
        parsed, left = super().parse_known_args(args, namespace)
        if left:
            from ctxstats.cli.mistakes import left_over

            self.error(left_over(left, self._option_string_actions))
        return parsed, left

    def _get_value(self, action: argparse.Action, arg_string: str) -> object:
        """Convert an option's value. A converter from outside cli/ refuses with `UserError`."""
        try:
            return super()._get_value(action, arg_string)
        except UserError as error:
            raise argparse.ArgumentError(action, str(error)) from error

    def _check_value(self, action: argparse.Action, value: object) -> None:
        if action.choices is not None and value not in action.choices:
            from ctxstats.cli.mistakes import wrong_choice

            self.error(wrong_choice(action, str(value)))


def sub_commands(parser: argparse.ArgumentParser) -> dict[str, tuple[str, argparse.ArgumentParser]]:
    """Each one's summary and parser, by its name."""
    return {
        choice.dest: (choice.help or "", action.choices[choice.dest])
        for action in parser._actions
        if isinstance(action, argparse._SubParsersAction)
        for choice in action._choices_actions
    }


def _formatter(prog: str) -> argparse.HelpFormatter:
    return argparse.RawDescriptionHelpFormatter(prog, max_help_position=26)
