"""Every relative link in the manual leads to a file, and to a heading of it if it names one."""

import re
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text("utf-8"))


def links(page):
    inline = (child for token in tokens(page) for child in token.children or ())
    return [link for child in inline if (link := child.attrGet("href") or child.attrGet("src"))]


def anchors(page):
    """The headings as GitHub names them."""
    titles = (
        "".join(child.content for child in title.children).lower()
        for opening, title in pairwise(tokens(page))
        if opening.type == "heading_open"
    )
    return {re.sub(r"[^\w\- ]", "", title).replace(" ", "-") for title in titles}


def resolves(page, link):
    parts = urlsplit(link)
    if parts.scheme:
        return True
    target = page.parent / unquote(parts.path) if parts.path else page
    return target.exists() and (not parts.fragment or unquote(parts.fragment) in anchors(target))


def test_every_relative_link_and_anchor_resolves():
    found = [(page, link) for page in PAGES for link in links(page)]
    broken = [f"{p.relative_to(ROOT)}: {link}" for p, link in found if not resolves(p, link)]
    assert found
    assert not broken, "\n".join(broken)


def test_the_credit_under_a_picture_is_in_italics():
    under = (re.findall(r"^!\[.*\n\n(.*CC BY.*)", p.read_text("utf-8"), re.M) for p in PAGES[2:])
    credits = [line for lines in under for line in lines]
    assert credits
    assert [line for line in credits if line[0] + line[-1] != "**"] == []
