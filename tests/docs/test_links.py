"""Every link of the docs leads somewhere, and the README leads to every page."""

import re

from installing import CHECKOUT
from manual import PAGES, prose

_LINK = re.compile(r"\]\((?!\w+:)([^)#\s]*)(?:#([^)\s]+))?\)")


def links(page):
    for path, anchor in _LINK.findall(re.sub(r"`[^`\n]*`", "", prose(page))):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_has_its_file_and_heading():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in [*PAGES, *CHECKOUT.glob("examples/*/README.md")]
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    readme = CHECKOUT / "README.md"
    assert set(PAGES) - {target for target, _ in links(readme)} == {readme}


def test_every_source_file_that_the_docs_name_exists():
    folders = "|".join(file.parent.name for file in CHECKOUT.glob("*/__init__.py"))
    named = re.compile(rf"`((?:{folders}|tests|perf|examples)/[\w/.-]+\.(?:py|sh))`")
    paths = {path for page in PAGES for path in named.findall(prose(page))}
    assert "store/lifecycle.py" in paths
    assert {path for path in paths if not (CHECKOUT / path).exists()} == set()
