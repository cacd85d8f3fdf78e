"""Inputs that repeat whatever a pattern repeats, and how its time grows on them."""

import heapq
import math
import random
import re
import signal
import time
from contextlib import contextmanager
from re import _compiler, _parser
from typing import NamedTuple

_CHARACTERS = "aA0 \n.-_/\t\"'\\:=é\0"
_SINGLE = (_parser.LITERAL, _parser.NOT_LITERAL, _parser.IN, _parser.ANY)
_REPEATS = (_parser.MAX_REPEAT, _parser.MIN_REPEAT, _parser.POSSESSIVE_REPEAT)
_IN_A_CLASS = (_parser.LITERAL, _parser.RANGE)
_MOST_PUMPS = 500
_MOST_GROWN = 6
_SIZE = 2000
_NOTICEABLE_SECONDS = 0.0008
_PATIENCE_SECONDS = 2


class Pump(NamedTuple):
    before: str
    repeated: str
    after: str

    def text(self, size):
        return self.before + self.repeated * (size // len(self.repeated)) + self.after

    def __str__(self):
        return f"{self.before!r} + {self.repeated!r} * n + {self.after!r}"


def pumps(pattern):
    """Make inputs for each repeat: a prefix that reaches it, its units, and an ending."""
    source = pattern.pattern
    walk = _Walk(_parser.parse(source, pattern.flags), source)
    found = [Pump(before, unit, end) for before, unit in walk.found if unit for end in _ends(unit)]
    return random.Random(0).sample(found, min(len(found), _MOST_PUMPS))


def _ends(unit):
    return "", "\n\0", "\0" + unit[-1] + "\0"


def slow_pump(run, candidates):
    """Return an input on which the time of `run` grows faster than the text, if any."""
    timed = []
    for pump in candidates:
        if (taken := seconds(run, pump.text(_SIZE))) == math.inf:
            return pump
        if taken > _NOTICEABLE_SECONDS:
            timed.append((taken, pump))
    slowest = (pump for _, pump in heapq.nlargest(_MOST_GROWN, timed))
    return next((pump for pump in slowest if _outgrows(run, pump)), None)


def seconds(run, text):
    """Return the CPU time of a run, or infinity past the time limit."""
    began = time.thread_time()
    try:
        with _deadline():
            run(text)
    except TimeoutError:
        return math.inf
    return time.thread_time() - began


def _outgrows(run, pump):
    """Return whether four times the text takes over eight times as long, at every size.

    A repeat with an upper bound looks quadratic only until the text is well past that bound.
    """
    before = seconds(run, pump.text(_SIZE))
    for factor in (4, 16, 64):
        taken = seconds(run, pump.text(_SIZE * factor))
        if taken < 8 * before or taken == math.inf:
            return taken == math.inf
        before = taken
    return True


@contextmanager
def _deadline():
    def give_up(*_):
        raise TimeoutError

    previous = signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, _PATIENCE_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


class _Walk:
    def __init__(self, tree, source):
        self._state, self._is_bytes = tree.state, isinstance(source, bytes)
        text = source.decode("latin-1") if self._is_bytes else source
        self._alphabet = "".join(dict.fromkeys(_CHARACTERS + re.sub(r"\w", "", text)))
        self.found = {}
        self._examples(tree, "")

    def _examples(self, sequence, before):
        """List texts that this part of the pattern matches, the plainest first."""
        plain, others = "", []
        for operation, argument in sequence:
            first, *rest = self._of_one(operation, argument, before + plain) or [""]
            others = [text + first for text in others] + [plain + text for text in rest]
            plain += first
        return list(dict.fromkeys([plain, *others]))[:40]

    def _of_one(self, operation, argument, before):
        if operation in _SINGLE:
            return self._characters(operation, argument)
        if operation in _REPEATS:
            return self._repeated(*argument, before)
        if operation is _parser.BRANCH:
            branches = [self._examples(branch, before) for branch in argument[1]]
            return [each[0] for each in branches] + [t for each in branches for t in each[1:]]
        if operation is _parser.SUBPATTERN:
            return self._examples(argument[3], before)
        if operation is _parser.ATOMIC_GROUP:
            return self._examples(argument, before)
        if operation in (_parser.ASSERT, _parser.ASSERT_NOT):
            inside = self._examples(argument[1], before)
            return inside[:1] if operation is _parser.ASSERT and argument[0] < 0 else []
        return []

    def _repeated(self, least, most, body, before):
        units = self._examples(body, before)
        if most > 8:
            for unit in units:
                # Each repeat alone, in turn with another, and with the way to it: a search starts
                # again at every one of those.
                for repeated in (unit, units[0] + unit, before + unit, before):
                    self.found[before, repeated] = None
        return [units[0] * least, *(unit * max(least, 1) for unit in units[:6])]

    def _characters(self, operation, argument):
        if operation is _parser.LITERAL:
            return [chr(argument)]
        members = argument if operation is _parser.IN else []
        own = [chr(v if k is _parser.LITERAL else v[0]) for k, v in members if k in _IN_A_CLASS]
        one = _compiler.compile(_parser.SubPattern(self._state, [(operation, argument)]))
        candidates = dict.fromkeys(self._alphabet + "".join(own))
        return [c for c in candidates if one.match(c.encode("latin-1") if self._is_bytes else c)]
