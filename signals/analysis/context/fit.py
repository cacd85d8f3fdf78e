"""Fits the readers' estimate of tokens to each family of models, from what was billed."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate, chain

from ....events.measures import Texture
from ....events.types import ResultsCleared, ScalesFound
from ...compactions import Compaction
from ...declare import Analysis
from ...model_names import PUBLIC_SCALES, family_of
from ...records import Request
from ...report import FitRow
from .items import Conversation, Item, conversations

_PRIOR_WEIGHT = 200
_ROUNDS = 3
ENOUGH_WEIGHT = 8_000
"""With less evidence than this, a session borrows the scales of the user's other sessions."""
_MIN_SAMPLE, _MAX_WEIGHT = 150, 2_000  # In estimated tokens.
_POSSIBLE = (0.5, 3.5)  # Outside this range, text that the log doesn't show came or went.

Sample = tuple[float, int]
"""Billed tokens for each estimated one, and the weight of that evidence."""
Fits = dict[tuple[str, Texture], Sample]
"""The evidence for each family of models and texture."""


def own_fits(analysis: Analysis) -> Fits:
    """Return what this session's own requests say of each family's scales."""
    by_family = defaultdict(list)
    for conversation in analysis.get(conversations).values():
        for request, billed, items in _comparisons(conversation):
            estimates: Counter[Texture] = Counter()
            for item in items:
                estimates[item.texture] += item.estimate
            whole = estimates.total()
            if whole >= _MIN_SAMPLE and _POSSIBLE[0] <= billed / whole <= _POSSIBLE[1]:
                by_family[family_of(request.model)].append((billed, estimates))
    return {
        (family, texture): fit
        for family, comparisons in by_family.items()
        for texture, fit in _fit(comparisons).items()
    }


def fit_rows(analysis: Analysis) -> list[FitRow]:
    """Return the session's evidence, and an empty row for each family that it has too little of."""
    fits = analysis.get(own_fits)
    rows = [FitRow(*key, *fits[key], waits=False) for key in sorted(fits)]
    families = {family_of(request.model) for request in analysis.requests if request.usage.context}
    for family in sorted(families - {each.id for each in analysis.session.all(ScalesFound)}):
        if sum(row.weight for row in rows if row.family == family) < ENOUGH_WEIGHT:
            rows.append(FitRow(family, Texture.UNKNOWN, 0, 0, waits=True))
    return rows


def _fit(comparisons: list[tuple[int, Counter[Texture]]]) -> dict[Texture, Sample]:
    """Fit a scale to each texture. A bill that covers several counts less for each."""
    fits: dict[Texture, Sample] = defaultdict(lambda: (1, 0))
    for _ in range(_ROUNDS):
        samples = defaultdict(list)
        for billed, estimates in comparisons:
            whole = estimates.total()
            error = billed / sum(fits[texture][0] * size for texture, size in estimates.items())
            for texture, size in estimates.items():
                if weight := round(min(whole, _MAX_WEIGHT) * (size / whole) ** 2):
                    samples[texture].append((fits[texture][0] * error, weight))
        fits |= {texture: pooled(each) for texture, each in samples.items()}
    return {texture: fit for texture, fit in fits.items() if fit[1]}


def pooled(samples: Iterable[Sample]) -> Sample:
    """Return the weighted median, and the whole weight."""
    ordered = sorted(samples)
    running = list(accumulate(weight for _, weight in ordered))
    middle = next(index for index, weight in enumerate(running) if 2 * weight >= running[-1])
    return ordered[middle][0], running[-1]


class Scales:
    """The billed tokens for each estimated one, by model and texture.

    The session's own evidence counts most, then that of the user's other sessions. A texture with
    little of either takes the scale of its family's other textures.
    """

    def __init__(self, analysis: Analysis) -> None:
        self._own = analysis.get(own_fits)
        found = analysis.session.all(ScalesFound)
        self._all = {(each.id, texture): scale for each in found for texture, scale in each.scales}
        self._known: dict[str, dict[Texture, float]] = {}

    def of(self, model: str) -> Mapping[Texture, float]:
        family = family_of(model)
        if family not in self._known:
            self._known[family] = self._of_family(family)
        return self._known[family]

    def _of_family(self, family: str) -> dict[Texture, float]:
        evidence: dict[Texture, list[Sample]] = {texture: [] for texture in Texture}
        for texture, samples in evidence.items():
            if own := self._own.get((family, texture)):
                samples.append(own)
            if scale := self._all.get((family, texture)):
                samples.append((scale, _MAX_WEIGHT // 2))
        capped = [(scale, min(weight, _MAX_WEIGHT)) for scale, weight in chain(*evidence.values())]
        usual = _mean([*capped, (PUBLIC_SCALES.get(family, 1.0), _PRIOR_WEIGHT)])
        return {
            texture: _mean([*each, (usual, _PRIOR_WEIGHT)]) for texture, each in evidence.items()
        }


def _mean(samples: list[Sample]) -> float:
    return sum(scale * weight for scale, weight in samples) / sum(weight for _, weight in samples)


def _comparisons(conversation: Conversation) -> Iterator[tuple[Request, int, list[Item]]]:
    """Yield a request, the billed tokens of some texts that it sent, and those texts."""
    previous: Request | None = None
    items: list[Item] = []
    for entry in conversation.entries:
        if isinstance(entry, Item):
            items.append(entry)
        elif isinstance(entry, Compaction | ResultsCleared):
            previous = None
        elif isinstance(entry, Request):
            if previous and previous.usage.context and previous.model == entry.model:
                growth = entry.usage.context - previous.usage.context
                yield from ((entry, *each) for each in _compare(previous, items, growth))
            previous, items = entry, []


def _compare(previous: Request, items: list[Item], growth: int) -> Iterator[tuple[int, list[Item]]]:
    written = [item for item in items if item.reply is previous and item.estimate]
    usage, shown = previous.usage, [item for item in written if item.kind != "thinking"]
    thought = usage.reasoning or shown != written
    if previous.output_is_floor:
        groups = [] if thought else [(growth, items)]
    else:
        given = [item for item in items if item.reply is not previous]
        groups = [(growth - usage.output, given)]
        if usage.reasoning or not thought:
            groups.append((usage.output - (usage.reasoning or 0), shown))
    for billed, group in groups:
        frames = sum(item.frame for item in group if item.estimate)
        yield billed - frames, group
