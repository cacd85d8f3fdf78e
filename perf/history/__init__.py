"""Months of made-up Claude Code logs, in the shape of real ones. A seed gives the same logs.

They have subagent files, compactions, forks, and sessions from a few lines to 40 MB. Their sizes
and their mix of lines and tools were fitted to 10 MB of real transcripts from the repositories
handgemacht-ai/claude-code-log, ingo-eichhorst/Irrlicht and slopus/happy, and hold none of that
text:

                                                real                generated (54 MB)
    lines, requests and tool calls per MB       436, 103, 95        436, 102, 93
    prompts per MB                              34                  28
    lines per reply                             1.69                1.69
    failed calls                                9%                  10%
    bytes in subagent files                     11%                 10%
    bytes that are the text of a result         16.5%               16.7%
    characters in a result: median, p90, mean   383, 4890, 1736     384, 4203, 1743
    distinct words in 100,000 of results        5,056               6,927
    distinct words in 20,000 of replies         2,915               4,620
    shell commands that are distinct            74%                 85%
    compression by zlib                         5.0x                3.7x
    mean size of a session                      0.09 MB             0.4 MB

So they are as dense as the real ones, and their text repeats less. The real sessions are short test
fixtures; a history of only those has more sessions to compute per megabyte. There are no images,
which make a log cheaper to import, and no Codex rollouts.
"""

from .folder import generate, generate_many, generated

__all__ = ["generate", "generate_many", "generated"]
