"""The architecture page's example of a signal is new, and works where it says to put it."""

import re

from ctxstats.signals.catalogue import SIGNALS
from ctxstats.signals.sections import routing
from installing import CHECKOUT


def test_the_example_signal_can_be_pasted_into_a_section(story):
    page = (CHECKOUT / "docs/architecture.md").read_text("utf-8")
    [example] = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    section = dict(vars(routing))
    exec(example, section)
    signal = section["declined_rate"]
    story.bash("ls").bash("rm a", refused="The user doesn't want to proceed with this tool use.")
    assert signal.id not in SIGNALS
    assert story.analysis().read(signal).fraction == (1, 2)
