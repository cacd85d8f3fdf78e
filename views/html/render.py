"""Fill the HTML templates. All content is escaped and sanitized."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from ... import __version__
from ...core.formatting import approx_money, compact, counted, date_and_time, milliseconds
from ...core.sanitize import sanitize
from ...sharing.summary import LEFT_OUT

_FOLDER = Path(__file__).parent
STYLESHEET = _FOLDER / "page.css"


@cache
def environment(*folders: Path) -> Environment:
    """Return the templates of the exports, and those in `folders`."""
    made = Environment(
        loader=FileSystemLoader([*folders, _FOLDER]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    for function in (approx_money, compact, counted, milliseconds, date_and_time):
        made.filters[function.__name__] = function
    made.filters["along"] = lambda share: f"{share * 100:.2f}%"
    return made


def render(template: str, **content: object) -> str:
    style = STYLESHEET.read_text("utf-8") + str(content.get("more_style", ""))
    page = (
        environment()
        .get_template(template)
        .render(
            style=Markup(style),
            # The policy allows this one stylesheet by its hash, and nothing else at all.
            style_hash=b64encode(sha256(style.encode()).digest()).decode(),
            version=__version__,
            left_out=LEFT_OUT,
            **content,
        )
    )
    return sanitize(page) + "\n"
