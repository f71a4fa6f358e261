"""From a fetched body to text that a model can read: pages with their links, feeds and JSON."""

import re
import textwrap
from contextlib import suppress
from urllib.parse import urljoin
from xml.etree import ElementTree

import msgspec
import webencodings
from selectolax.lexbor import LexborHTMLParser, LexborNode

from cron.errors import Problem

MAX_TAGS = 50_000  # parsing takes the square of the nesting depth, and its thread cannot be stopped
SUMMARY = 400  # characters of each feed entry

_UNREAD = {"script", "style", "noscript", "template", "svg", "iframe", "select", "nav", "-comment"}
_BLOCKS = {
    *("address", "article", "aside", "blockquote", "br", "dd", "details", "div", "dt", "figure", "footer"),
    *("form", "header", "hr", "main", "ol", "p", "pre", "section", "table", "tr", "ul"),
}
_OPENERS = {"li": "\n- ", **{f"h{level}": f"\n{'#' * level} " for level in range(1, 7)}}


def readable(body: bytes, media_type: str, charset: str | None, url: str) -> str:
    if feed := _feed(body, url):  # whatever its type: servers label feeds carelessly
        return feed
    if media_type in ("text/html", "application/xhtml+xml"):
        return _page(body, charset, url)
    text = _decode(body, charset)
    if "\0" in text or media_type == "application/pdf":
        raise Problem(f"{url} is {media_type}, and only text can be read.")
    if media_type.endswith("json"):
        with suppress(msgspec.DecodeError, RecursionError):
            return msgspec.json.format(text, indent=-1)
    return text


def _page(body: bytes, charset: str | None, url: str) -> str:
    *kept, rest = body.split(b"<", MAX_TAGS)
    whole = len(kept) < MAX_TAGS
    body = body if whole else body[: -len(rest) - 1]
    page = LexborHTMLParser(_decode(body, charset)) if charset else LexborHTMLParser(body, encoding=True)
    title, base = page.css_first("head > title"), page.css_first("base[href]")
    if base:
        url = _link(url, base.attributes["href"]) or url
    note = "" if whole else f"[only the first {MAX_TAGS:,} tags were read]"
    return "\n".join(filter(None, [title.text().strip() if title else "", _prose(page.body, url), note]))


def _decode(body: bytes, charset: str | None) -> str:
    """As a browser does, for which ISO-8859-1 has curly quotes."""
    return str(webencodings.decode(body, webencodings.lookup(charset or "") or webencodings.UTF8)[0])


def _link(base: str, target: str | None) -> str | None:
    if not target or target.startswith("#"):
        return None
    try:
        url = urljoin(base, target.strip())
    except ValueError:
        return None
    return url if url.startswith(("http://", "https://", "mailto:")) else None


def _prose(root: LexborNode | None, url: str) -> str:
    """Walks with a stack of its own, as a page can nest deeper than Python can."""
    pieces: list[str] = []
    stack: list[tuple[LexborNode | str, bool]] = [(root, False)] if root else []
    while stack:
        node, in_pre = stack.pop()
        if isinstance(node, str):
            pieces.append(node)
        elif node.tag == "-text" and in_pre:
            # NUL, which the parser lets through nowhere, keeps the indentation from the tidying below.
            pieces.append((node.text_content or "").replace(" ", "\0").replace("\t", "\0" * 4))
        elif node.tag == "-text":
            pieces.append(re.sub(r"\s+", " ", node.text_content or ""))
        elif node.tag not in _UNREAD and "hidden" not in node.attributes:
            opener, closer = _marks(node, url)
            inside: list[LexborNode | str] = [closer, *reversed(list(node.iter(include_text=True))), opener]
            stack += [(each, in_pre or node.tag == "pre") for each in inside]
    lines = (" ".join(line.split()).removesuffix(" |") for line in "".join(pieces).split("\n"))
    return "\n".join(line for line in lines if line not in ("", "-", "|")).replace("\0", " ")


def _marks(node: LexborNode, url: str) -> tuple[str, str]:
    """What stands before and after an element's content."""
    if node.tag == "a" and (link := _link(url, node.attributes.get("href"))):
        return "[", f"]({link})"
    if node.tag == "img":
        return node.attributes.get("alt") or "", ""
    if node.tag in ("td", "th"):
        return "", " | "
    if node.tag in ("del", "s"):
        return "~~", "~~"
    if node.tag == "sup":
        return "^", ""
    if node.tag in _OPENERS:
        return _OPENERS[node.tag], "\n"
    return ("\n", "\n") if node.tag in _BLOCKS else ("", "")


def _feed(body: bytes, url: str) -> str | None:
    """RSS or Atom as a list of entries. Declared entities can expand a hundredfold, so such a file is not parsed."""
    if not re.search(rb"<(rss|feed|rdf:RDF)[\s>]", body[:4096]) or b"<!ENTITY" in body:
        return None
    try:
        root = ElementTree.fromstring(body.lstrip())
    except (ElementTree.ParseError, ValueError, LookupError):
        return None
    if root.tag.rpartition("}")[2] not in ("rss", "feed", "RDF"):
        return None
    entries = [*root.iterfind(".//{*}item"), *root.iterfind("{*}entry")]
    title = _field(root, "channel/{*}title", "title")
    return "\n\n".join([f"{title} ({len(entries)} entries)".strip(), *(_entry(entry, url) for entry in entries)])


def _entry(entry: ElementTree.Element, url: str) -> str:
    links = [each for each in entry.iterfind("{*}link") if each.get("rel", "alternate") == "alternate"]
    link = _link(url, links[0].get("href") or links[0].text) if links else None
    if not link and (guid := _field(entry, "guid")).startswith(("http://", "https://")):
        link = guid
    link = link or next((_link(url, each.get("url")) for each in entry.iterfind("{*}enclosure")), None)
    summary = _field(entry, "description", "summary", "content", "encoded")[: SUMMARY * 20]
    if entry.find("{*}summary[@type='text']") is None:
        summary = " ".join(_prose(LexborHTMLParser(summary).body, link or url).split())
    if len(summary) > SUMMARY:
        summary = textwrap.wrap(summary, SUMMARY)[0] + " …"
    date = _field(entry, "pubDate", "published", "updated", "date")
    return "\n".join(filter(None, [f"- {_field(entry, 'title')}", link, date, summary]))


def _field(element: ElementTree.Element, *names: str) -> str:
    """The text of the first of these children that has any."""
    texts = (" ".join("".join(child.itertext()).split()) for name in names for child in element.iterfind("{*}" + name))
    return next(filter(None, texts), "")
