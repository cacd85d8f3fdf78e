"""Makes the README's pictures from the sample session. It needs Chromium.

.venv/bin/python tests/support/make_pictures.py
"""

import io
import re
from pathlib import Path

from browser import chromium
from ctxstats.daemon.demo import SESSION, play_sample
from rich.console import Console
from rich.text import Text
from rig import Home
from watching import screenshot
from web_app import serving, using

PICTURES = Path(__file__).parents[2] / "docs/pictures"
MID_SESSION_SECONDS = 381.7


def recorded(home, **options):
    play_sample(home.paths, home.path / ".claude/projects/sample", **options)
    home.json("show", SESSION)
    return home


def show(home):
    printed = home.run("show", SESSION, env={"FORCE_COLOR": "1", "COLUMNS": "88"}).stdout
    console = Console(record=True, width=88, file=io.StringIO())
    console.print(Text.from_ansi(printed.rstrip()))
    return console.export_svg(title="ctx-stats show")


def save_terminal(browser, svg, name):
    # The web font would have to be fetched.
    svg = re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL)
    page = browser.new_page(viewport={"width": 1100, "height": 900})
    page.set_content(svg.replace("Fira Code", "DejaVu Sans Mono"))
    page.locator("svg").screenshot(path=PICTURES / name, omit_background=True)


def save_session_view(browser, home):
    size = {"width": 1280, "height": 860}
    with serving(home) as app, using(browser, app, viewport=size) as (page, _):
        page.goto(f"session/{SESSION}")
        page.screenshot(path=PICTURES / "ui.png")


def main():
    PICTURES.mkdir(exist_ok=True)
    with Home() as running:
        watch = screenshot(recorded(running, seconds=MID_SESSION_SECONDS).paths)
    with Home() as ended, chromium() as browser:
        save_terminal(browser, show(recorded(ended)), "show.png")
        save_terminal(browser, watch, "watch.png")
        save_session_view(browser, ended)


if __name__ == "__main__":
    main()
