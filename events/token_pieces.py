"""A slower and closer estimate of tokens than `measures.estimate_tokens`, for text with no bill.

A tokenizer first cuts text into words, numbers, signs and spaces. In English and in code nearly
every such piece is one token, so counting them needs no vocabulary.
"""

import re

from .measures import estimate_tokens

_PIECE = re.compile(
    r"'(?:s|t|re|ve|m|ll|d)\b| ?[A-Z]?[a-z]{1,14}| ?[A-Z]{1,6}| ?\d{1,3}"
    r"| ?[!-/:-@\[-`{-~]{1,3}|\s{1,24}(?!\S)|\s",
    re.ASCII,
)
_NOT_ASCII = re.compile(r" ?[^\x00-\x7f]+")
_TOKENS_PER_PIECE = 1.02  # A rare word takes several.


def estimate_by_pieces(text: str) -> int:
    pieces = _PIECE.subn("", _NOT_ASCII.sub("\0", text))[1]
    return round(pieces * _TOKENS_PER_PIECE) + sum(map(estimate_tokens, _NOT_ASCII.findall(text)))
