"""Asks each question that reads much of the store, for the drills in perf/."""

import time

from web_app import serving

QUESTIONS = (
    "",
    "whatif",
    "advise",
    "limits",
    "read",
    "plugins",
    "projects",
    "fix",
    "guard status",
    "ui",
)
PAGES = ("", "spend", "sessions", "plugins", "parts/history", "parts/advice", "parts/each-lever")


def ask(home, question):
    """Ask a question, or with `ui` load each page. Return the seconds that it took."""
    began = time.monotonic()
    if question == "ui":
        with serving(home) as app:
            for page in PAGES:
                status, text = app.get(page)
                assert status == 200, f"/{page}: {status} {text[-500:]}"
    else:
        assert home.run(*question.split()).stdout, f"`{question}` printed nothing"
    return time.monotonic() - began
