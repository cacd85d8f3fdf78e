"""Prose, code and command output with the word statistics of real sessions."""

import base64
import math
import random
from functools import cache

# The most frequent words are real, so that the filters before redaction and before the search for
# error lines let through as much as they would in earnest.
_COMMON = """
the to self a in if for is and of return 0 1 test import from def name file with not path none
data type str this value 2 id string error result session that it be on as or const message get
func true user list config content line by text new false time json state tool nil async set key
token src run all add should will use class len output expect assert event request http status
failed check update args index count read write now may might secret password auth url api
"""
_SYLLABLES = [a + b for a in "bcdfghklmnprstvw" for b in ("a", "e", "i", "o", "u", "er", "an")]
_TABLE_SIZE = 1_000_000
_ZIPF_EXPONENT, _ZIPF_SHIFT = 1.45, 35
# Real text is bursty: one file or one output repeats its own words.
_USES_OF_A_WORD = 2.5

_CODE = (
    "def {}_{}({}, {}):",
    "    {}_{} = {}.{}({})",
    "        if {}.{} is not None and {}:",
    "            return {}_{}({}, {}={})",
    '        {}["{}"] = {}_{}',
    "    # {} {} {} {} {} {}",
    "from {}.{} import {}",
    "        for {} in {}.{}():",
    '            raise ValueError("{} {} {}")',
    "        {}.{}({}_{}, {})",
    "        )",
    "",
)
_OUTPUT = (
    "{}/{}/{}_{}.py",
    "  {} {} {}: {} {}",
    "tests/test_{}.py::test_{}_{}_{} PASSED",
    "-rw-r--r--  1 dev  staff  {} {}_{}.md",
    "src/{}/{}.py:{}:    {} = {}({})",
    "  {}={} {}={}",
)
_PROSE = ("{} {} {} {} {} {} {} {} {}.", "{} {} `{}_{}` {} {}, {} {} {}.", "- **{} {}**: {} {} {}")


@cache
def _words():
    """List words by their frequency, with a long tail of words that occur once."""
    chance, common = random.Random(0), _COMMON.split()
    ranks = (
        _ZIPF_SHIFT * (chance.paretovariate(_ZIPF_EXPONENT - 1) - 1) for _ in range(_TABLE_SIZE)
    )
    return [common[int(r)] if r < len(common) else _spelled(int(r) - len(common)) for r in ranks]


def _spelled(rank):
    if rank % 9 == 0:
        return str(rank // 9 % 100_000)
    word, rest = "", rank + len(_SYLLABLES)
    while rest and len(word) < 12:
        rest, digit = divmod(rest, len(_SYLLABLES))
        word += _SYLLABLES[digit]
    return word + "stnd"[rank % 4]


class Writer(random.Random):
    def size(self, median, mean):
        """Draw a log-normal size, as those of real prompts, results and sessions are."""
        spread = math.sqrt(2 * math.log(mean / median))
        return max(1, min(int(self.lognormvariate(math.log(median), spread)), 40 * mean))

    def prose(self, size):
        return self._lines(_PROSE, size, uses=1) + (" ✓" if self.random() < 0.15 else "")

    def code(self, size):
        return self._lines(_CODE, size)

    def output(self, size):
        mark = " ✓" if self.random() < 0.25 else ""
        return f"{self._lines(_OUTPUT, size)}\n{self.hex(7)}{mark}"

    def fill(self, template):
        return template.format(*self.choices(_words(), k=template.count("{}")))

    def hex(self, digits):
        return f"{self.getrandbits(4 * digits):0{digits}x}"

    def uuid(self):
        return "-".join(map(self.hex, (8, 4, 4, 4, 12)))

    def noise(self, size):
        return base64.b64encode(self.randbytes(size), b"Az").decode()[:size]

    def _lines(self, shapes, size, uses=_USES_OF_A_WORD):
        template = "\n".join(self.choices(shapes, k=size // 30 + 1))
        count = template.count("{}")
        words = self.choices(_words(), k=int(count / uses) + 4)
        return template.format(*(words if uses == 1 else self.choices(words, k=count)))[:size]
