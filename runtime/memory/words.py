"""The words by which a fact is matched with a prompt, or with another fact."""

import re

_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]+|[^\W_]{2,}|\d")
_ENDING = re.compile(r"(?<=\w{3})(ments?|ing|ed|es|e|(?<!s)s)$")
_COMMON = re.compile(
    "a[nst]|about|after|all|also|always|and|any|are|be|been|before|but|by|can|could|did|do|does"
    "|don|each|every|for|from|get|has|have|here|how|i[fnst]|instead|into|its|just|let|like|make"
    "|me|must|my|need|never|no|not|now|o[fnr]|only|our|please|project|remember|repo|should|so"
    "|some|than|that|the|their|them|then|there|these|they|this|to|up|us|use|used|uses|using|want"
    "|was|we|were|what|when|where|which|why|will|with|would|you|your"
)


def words_of(text: str) -> set[str]:
    """Less their endings. Chinese and Japanese have no spaces, so those go by pairs."""
    found: set[str] = set()
    for word in _WORD.findall(text.casefold()):
        if "\u3040" <= word[0] <= "\u9fff":
            found.update(word[n : n + 2] for n in range(len(word) - 1))
        elif not _COMMON.fullmatch(word):
            found.add(_ENDING.sub("", word))
    return found
