"""The argument parser of every command, and its messages for a wrong command line."""

import argparse
import sys
from collections.abc import Iterable
from functools import partial
from importlib import import_module
from itertools import takewhile
from typing import Any, NoReturn

from ..core.errors import UserError
from ..core.sanitize import sanitize

USAGE_ERROR = 2

FILTERS = ("--since", "--until", "--project", "--machine", "--file")
_FLAGS_OF_MAIN = ("--debug", "--version")
_formatter = partial(argparse.RawDescriptionHelpFormatter, max_help_position=26)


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
    """A parser that ends its help with examples, and guesses what a mistyped word meant."""

    def __init__(self, **options: Any) -> None:  # noqa: ANN401 - argparse passes them on
        # An abbreviation would stop working when a later version adds a flag. The width is fixed
        # until help is printed, since argparse imports the slow `shutil` to find it.
        formatter = partial(_formatter, width=80)
        super().__init__(**options, allow_abbrev=False, formatter_class=formatter)
        self.register("action", None, _Store)
        self.reserved_words: dict[str, tuple[str, Parser]] = {}
        """The summary and the parser of each action that `reserve_word` added."""
        self._default_action: str | None = None

    def reserve_word(self, word: str, summary: str, module_name: str) -> None:
        """Add an action to a command whose first argument is otherwise a name of the user's.

        Subparsers can't do this: argparse would refuse every other first argument.
        """
        action = Parser(prog=f"{self.prog} {word}", description=f"{summary.capitalize()}.")
        action.load(module_name, None)
        self.reserved_words[word] = (summary, action)

    def load(self, module_name: str, words: list[str] | None) -> None:
        """Add a command's options or, for a package, its actions. See `main.parser_of`."""
        module = import_module(module_name)
        if summaries := getattr(module, "ACTIONS", None):
            self._default_action = getattr(module, "DEFAULT_ACTION", None)
            actions = self.add_subparsers(dest="action", required=True)
            for name, summary in summaries.items():
                action = actions.add_parser(name, help=summary)
                if words is None or name in (*words, self._default_action):
                    action.load(f"{module_name}.{name}", words)
            return
        self.epilog = getattr(module, "EPILOG", None)
        if hasattr(module, "configure"):
            module.configure(self)
        self.set_defaults(run=module.run, refuse=self.error)

    def format_help(self, *args: Any, **options: Any) -> str:  # noqa: ANN401 - some since 3.15
        from .examples import examples_of

        self.formatter_class = _formatter
        sections = {
            "actions": [f"{word}  {summary}" for word, (summary, _) in self.reserved_words.items()],
            "examples": examples_of(self.prog),
        }
        return super().format_help(*args, **options) + "".join(
            f"\n{title}:\n" + "".join(f"  {line}\n" for line in lines)
            for title, lines in sections.items()
            if lines
        )

    def error(self, message: str) -> NoReturn:
        if (choices := sub_commands(self)) and "arguments are required" in message:
            message = f"an action is required.\nChoose from: {', '.join(choices)}"
        print(usage_error(self.prog, message), file=sys.stderr)
        raise SystemExit(USAGE_ERROR)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:  # noqa: ANN401
        """Refuse unknown words here, since only an action's own parser knows its flags."""
        words = list(args or ())
        if (at := self._first_argument(words)) is not None and words[at] in self.reserved_words:
            return self.reserved_words[words.pop(at)][1].parse_known_args(words, namespace)
        if self._default_action and at is None and not {"-h", "--help"} & set(words):
            args = [self._default_action, *words]
        parsed, left = super().parse_known_args(args, namespace)
        if left:
            self.error(_unrecognized(left, self._option_string_actions))
        return parsed, left

    def _first_argument(self, words: list[str]) -> int | None:
        """Return the index of the first word that is no option or option's value, up to `--`."""
        is_value = False
        for index, word in enumerate(takewhile(lambda word: word != "--", words)):
            if not (is_value or word.startswith("-")):
                return index
            option = self._option_string_actions.get(word)
            is_value = option is not None and option.nargs != 0
        return None

    def _get_value(self, action: argparse.Action, arg_string: str) -> object:
        """Convert an option's value. A converter from outside cli/ refuses with `UserError`."""
        try:
            return super()._get_value(action, arg_string)
        except UserError as error:
            raise argparse.ArgumentError(action, str(error)) from error

    def _check_value(self, action: argparse.Action, value: object) -> None:
        if action.choices is not None and value not in action.choices:
            self.error(_wrong_choice(action, str(value)))


def sub_commands(parser: argparse.ArgumentParser) -> dict[str, tuple[str, argparse.ArgumentParser]]:
    """Return the summary and the parser of each of a command's actions, by name."""
    reserved = parser.reserved_words if isinstance(parser, Parser) else {}
    return reserved | {
        choice.dest: (choice.help or "", action.choices[choice.dest])
        for action in parser._actions
        if isinstance(action, argparse._SubParsersAction)
        for choice in action._choices_actions
    }


def usage_error(prog: str, message: str) -> str:
    ending = "" if message.endswith((".", "?")) else "."
    return sanitize(f"{prog}: {message}{ending}\nSee `{prog} --help`.")


def unknown_command(typed: str, commands: Iterable[str]) -> str:
    return usage_error("ctx-stats", f"no command {typed!r}.{_guess(typed, commands)}")


def _unrecognized(words: list[str], flags: Iterable[str]) -> str:
    flag = next((word.partition("=")[0] for word in words if word.startswith("-")), None)
    if flag is None:
        return f"one argument too many: {words[0]!r}"
    if flag == "--version":
        return "--version goes alone: `ctx-stats --version`"
    # Compare without the dashes, which would make any two flags look alike.
    bare = {known.lstrip("-"): known for known in (*flags, *_FLAGS_OF_MAIN)}
    closest = _closest(flag.lstrip("-"), bare)
    return f"no option {flag}." + (f" Did you mean `{bare[closest]}`?" if closest else "")


def _wrong_choice(action: argparse.Action, typed: str) -> str:
    choices = [str(choice) for choice in action.choices or ()]
    flags = action.option_strings
    lead = f"{flags[0]} does not take" if flags else f"no {action.dest}"
    return f"{lead} {typed!r}.{_guess(typed, choices)}\nChoose from: {', '.join(choices)}"


def _guess(typed: str, known: Iterable[str]) -> str:
    closest = _closest(typed, known)
    return f" Did you mean `{closest}`?" if closest else ""


def _closest(typed: str, known: Iterable[str]) -> str | None:
    """Return the most similar name, preferring those that start with what was typed."""
    from difflib import get_close_matches

    typed, names = typed.lower(), list(known)
    begun = [name for name in names if typed and name.startswith(typed)]
    return next(iter(get_close_matches(typed, begun or names, 1, 0 if begun else 0.6)), None)
