"""Turn a response's bytes into text for the model: HTML becomes Markdown, other text is kept."""

import re
from email.message import Message

import html_to_markdown
import webencodings
from html_to_markdown import ConversionOptions, PreprocessingOptions
from msgspec import Struct

from ...core.errors import UserError

ACCEPT = "text/markdown, text/html;q=0.9, text/plain;q=0.8, application/json;q=0.8, */*;q=0.1"

_HTML = ("text/html", "application/xhtml+xml")
_TEXT = re.compile(
    r"text/.+|application/(.+\+|x-)?(json|ndjson|jsonl|xml|yaml|toml|javascript|markdown)"
)
_LOOKS_LIKE_HTML = re.compile(r"\s*<(!doctype html|html|head|body)\b", re.IGNORECASE)
_DECLARED = re.compile(
    rb"""<(?:meta\b[^>]{0,200}?charset|\?xml\b[^>]{0,200}?encoding)\s*=\s*["']?([\w:.-]+)""",
    re.IGNORECASE,
)
_HEADING = re.compile(r"^# +(.+)", re.MULTILINE)
_FRONT_MATTER = re.compile(r"\A---\n.*?^---\n", re.DOTALL | re.MULTILINE)
_MAX_TITLE_CHARS = 200
_ROW = re.compile(r"<t(?:r|body|head|foot)\b", re.IGNORECASE)
_CELL = re.compile(r"""<t[dh]\b|colspan\W{1,9}(\d{1,4})""", re.IGNORECASE)
_MAX_CELLS = 10_000_000
# Not `footer`: an article's own holds its notes and sources.
_NAVIGATION_SELECTORS = (
    *("nav", "[role=navigation]", "[role=search]", "[role=banner]", "[role=contentinfo]"),
    *("svg", "select", "a.headerlink"),
)


class Document(Struct, frozen=True):
    title: str
    text: str


def check_type(content_type: str) -> None:
    """Raise unless the content type is a kind of text."""
    kind, _ = _type_and_charset(content_type)
    if kind and not _TEXT.fullmatch(kind):
        raise _not_text_error(kind[:80])


def to_document(body: bytes, content_type: str, url: str) -> Document:
    kind, charset = _type_and_charset(content_type)
    is_markup = not kind or kind.endswith(("html", "xml"))
    text = _decode(body, charset, is_markup).replace("\r\n", "\n")
    if "\0" in text[:1024]:
        raise _not_text_error("binary data")
    title = ""
    if kind in _HTML or (not kind and _LOOKS_LIKE_HTML.match(text)):
        title, text = _convert_html(text, url)
    if not text.strip():
        raise UserError("The page has no text. If JavaScript draws it, use a browser.")
    if not title and kind.endswith(("html", "markdown")) and (heading := _HEADING.search(text)):
        title = heading[1]
    return Document(" ".join(title.split())[:_MAX_TITLE_CHARS], text)


def _type_and_charset(content_type: str) -> tuple[str, str]:
    header = Message()
    header["content-type"] = content_type
    return re.split("[;,]", content_type)[0].strip().lower(), header.get_content_charset("")


def _decode(body: bytes, charset: str, is_markup: bool) -> str:
    """Decode as a browser does: by the BOM, or else the header, or else the page's declaration."""
    encoding = webencodings.lookup(charset)
    if not encoding and is_markup and (found := _DECLARED.search(body[:4096])):
        declared = webencodings.lookup(found[1].decode())
        # What could be read as ASCII is not UTF-16, whatever it says.
        encoding = declared if declared and not declared.name.startswith("utf-16") else None
    text: str = webencodings.decode(body, encoding or "utf-8")[0]
    return text


def _convert_html(html: str, url: str) -> tuple[str, str]:
    # Each table row is padded to the widest, so a small page could fill memory.
    rows = _ROW.split(html)
    widest = max(sum(int(span or 1) for span in _CELL.findall(row)) for row in rows)
    if len(rows) * widest > _MAX_CELLS:
        raise UserError(f"The page's tables come to over {_MAX_CELLS:,} cells. Use curl.")
    options = ConversionOptions(
        base_url=url,
        compact_tables=True,
        exclude_selectors=list(_NAVIGATION_SELECTORS),
        hidden_content="reachable",
        inline_data_media="alt_text_only",
        # Some sites wrap the whole page in a form.
        preprocessing=PreprocessingOptions(remove_forms=False),
    )
    try:
        result = html_to_markdown.convert(html, options)
    except (html_to_markdown.ConversionError, RuntimeError, ValueError) as error:
        raise UserError(f"The page's HTML can't be converted ({error}). Use curl.") from error
    text = _FRONT_MATTER.sub("", result.content or "").strip()
    # For example, the converter leaves out what is over 1,024 levels deep.
    losses = sorted({warning.message for warning in result.warnings})
    notes = "".join(f"\n\n[Not all of the page was converted: {loss}]" for loss in losses[:3])
    return result.metadata.document.title or "", f"{text}{notes}\n"


def _not_text_error(kind: str) -> UserError:
    return UserError(
        f"The page is {kind}, and only HTML, Markdown, JSON and other text are fetched."
        " Download it to a file instead."
    )
