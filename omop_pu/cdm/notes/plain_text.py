"""Turns a note as a hospital stores it into the text that a person would see."""

import html
import re

from selectolax.lexbor import LexborHTMLParser
from striprtf.striprtf import rtf_to_text

from omop_pu.cdm.notes.unseen_rtf import without_unseen

_BLOCKS = (
    *("p", "div", "br", "hr", "pre", "blockquote", "section", "table", "tr"),
    *("ul", "ol", "li", "dl", "dt", "dd", "h1", "h2", "h3", "h4", "h5", "h6"),
    # Clinical Document Architecture has these beside HTML's tables.
    *("paragraph", "list", "item"),
)
_ATTRIBUTES = r"(?:\s+[\w:-]+\s*=[^<>]*|\s*/?)"
_BLOCK_TAG = re.compile(rf"<(?:html|body|{'|'.join(_BLOCKS)}){_ATTRIBUTES}>", re.IGNORECASE)
_INLINE_TAG = re.compile(rf"</?(?:b|i|u|em|strong|span|font|content){_ATTRIBUTES}>", re.IGNORECASE)
_STRUCK_TAG = re.compile(r"</(?:s|del|strike)>", re.IGNORECASE)
# What a browser hides, and what an author struck out.
_UNSEEN = (
    "head, script, style, s, del, strike, [hidden], [style*='line-through' i], "
    "[style*='display:none' i], [style*='display: none' i]"
)
_ENTITY = re.compile(r"&#?\w{2,8};")
_LINE_BREAK = re.compile(r"\r{0,2}\n|[\r\v\f\x85\u2028\u2029]")
# As HL7 version 2 and Excel escape a line break.
_ESCAPED_BREAK = re.compile(
    r"\\\.(?:br|sp)\\|\\X0D\\\\X0A\\|\\X(?:0D0A|0D|0A)\\|_x000D_(?:_x000A_|\n)?|_x000A_"
)
# These stand for a line break only in a note that has no real one.
_LOST_BREAK = re.compile(r"\\+r\\+n|\\+[nr]|¶| {3,}")
_HL7_MESSAGE = re.compile(r"\s*(?:MSH|OBR|OBX)\|")
# The text of a result is the fifth field of OBX, and that of a comment the third of NTE.
_HL7_TEXT = re.compile(r"(?:OBX(?:\|[^|]*){4}|NTE(?:\|[^|]*){2})\|([^|]*)")
_HL7_SEGMENT = re.compile(r"[A-Z][A-Z\d]{2}\|")
_INVISIBLE = re.compile(r"[\x00\xad\u200b\ufeff]")
# They mark the layout while HTML's own white space is collapsed. None is a character of text.
_NEW_LINE = "\ufdd0"
_NEW_CELL = "\ufdd1"
_KEPT_LINE = "\ufdd2"


def plain_text(stored: object) -> str:
    """Give a note's text without RTF or HTML, and with its line breaks restored."""
    text = stored.decode(errors="replace") if isinstance(stored, bytes) else str(stored or "")
    text = _INVISIBLE.sub("", text)
    if _HL7_MESSAGE.match(text):
        text = _from_hl7(text)
    if text.lstrip().startswith("{\\rtf"):
        text = _from_rtf(text)
    elif _BLOCK_TAG.search(text) or _STRUCK_TAG.search(text):
        text = _from_html(text)
    else:
        text = _with_line_breaks(text)
        text = _without_tags(text)
    text = _LINE_BREAK.sub("\n", text)
    return _INVISIBLE.sub("", text).replace("\xa0", " ").strip()


def _from_hl7(text: str) -> str:
    """Give a raw HL7 version 2 message's results and comments, and any line that is no segment."""
    lines: list[str] = []
    for line in _LINE_BREAK.split(text.strip()):
        if segment := _HL7_TEXT.match(line):
            lines += segment[1].split("~")
        elif not _HL7_SEGMENT.match(line):
            lines.append(line)
    return "\n".join(lines) or text


def _with_line_breaks(text: str) -> str:
    has_lines = _LINE_BREAK.search(text.strip())
    text = _ESCAPED_BREAK.sub("\n", text)
    if has_lines:
        return text
    return _LOST_BREAK.sub("\n", text.replace("\\t", "\t"))


def _from_rtf(text: str) -> str:
    # Otherwise striprtf seeks the links' addresses, which takes minutes where a line has many.
    spaced = without_unseen(text).replace("\\field{", "\\field {")
    try:
        shown = rtf_to_text(spaced, errors="replace")
    except (ValueError, TypeError, LookupError, OverflowError):
        # One damaged note must not stop a study, and its words are still there to be read.
        return text
    # RTF writes an emoji as two halves, which must be joined before they can be stored.
    return shown.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _without_tags(text: str) -> str:
    """Take bold type and entities from a plain note. Anything else in angle brackets is its own."""
    text = _INLINE_TAG.sub("", text)
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def _from_html(text: str) -> str:
    is_whole_page = text.lstrip().startswith("<")
    # A note that is only sprinkled with tags means its own line breaks.
    text = _with_line_breaks(text) if not is_whole_page else text.replace("\\n", "\n")
    page = LexborHTMLParser(text if is_whole_page else f"<pre>{text}")
    for node in reversed(page.css(_UNSEEN)):
        node.remove()
    for box in page.css("input[type=checkbox], input[type=radio]"):
        box.insert_before(" [x] " if "checked" in box.attributes else " [ ] ")
    for cell in page.css("td + td, th + td, td + th, th + th"):
        cell.insert_before(_NEW_CELL)
    for block in page.css(", ".join(_BLOCKS)):
        block.insert_before(_NEW_LINE)
        block.insert_after(_NEW_LINE)
    for block in page.css("pre:not(pre *), [style*='pre-wrap']:not(pre *, [style*='pre-wrap'] *)"):
        block.replace_with(block.text().replace("\n", _KEPT_LINE))
    shown = " ".join(page.text().split())
    shown = re.sub(f"[ {_NEW_LINE}]+", lambda run: "\n" if _NEW_LINE in run[0] else " ", shown)
    # A cell's paragraph stays on the line of its row.
    shown = re.sub(rf"\s?{_NEW_CELL}\s?", " | ", shown)
    return re.sub(rf"\s?{_KEPT_LINE}\s?", "\n", shown)
