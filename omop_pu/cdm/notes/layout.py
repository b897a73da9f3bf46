"""Finds where a note's statements end: at full stops, at headings, and at some line breaks.

A line break may end an item of a list, or only wrap a sentence. A gap, such as a tab or a run of
spaces, is judged in the same way, since loaders store line breaks as gaps.
"""

import re
from collections.abc import Iterator

from omop_pu.cdm.notes.tokens import Token, token_at

# A line of this many characters may have been cut by the width of a page.
WRAPPED_LINE = range(50, 135)
HEADINGS = ("headings", "leaflet_headings", "family_history")

_ABBREVIATIONS = frozenset({"dr", "mr", "mrs", "ms", "vs", "e", "g", "i", "y", "o", "poss", "neg"})
# A sentence does not end with one of these.
_UNFINISHED = frozenset(
    {",", "or", "and", "nor", "not", "any", "a", "an", "the", "his", "her", "if", "that", "as"}
    | {"has", "had", "have", "having", "is", "was", "were", "been", "without", "family", "rule"}
)
# These want an object, unless they are the answer to a label.
_WANT_AN_OBJECT = frozenset({"no", "denies", "denied", "out"})
_OPENINGS = frozenset({"The", "He", "She"})
_NEW_ITEM = re.compile(r"[-*•·#>\[☐☑☒□]|\d{1,2}[.)](?!\d)|(?:[\w/]+ ?){1,3}?(?::| - )")
LONGEST_LABEL = 40


def unwrapped(tokens: list[Token], text: str) -> list[Token]:
    """Leave out the breaks that only wrap a sentence."""
    kept: list[Token] = []
    line_start = 0
    sentence_start = 0
    for token in tokens:
        if not token.is_break:
            kept.append(token)
            continue
        line = text[line_start : token.start]
        following = text[token.end : token.end + LONGEST_LABEL]
        is_prose = text[sentence_start].isupper()
        if not _is_wrap(token, kept, line, following, is_prose):
            kept.append(token)
            sentence_start = token.end
        line_start = token.end
    return kept


def _is_wrap(token: Token, before: list[Token], line: str, following: str, is_prose: bool) -> bool:
    last = token_at(before, len(before) - 1)
    if token.text.count("\n") > 1 or "|" in token.text or last.is_break:
        return False
    is_item = bool(_NEW_ITEM.match(following))
    if last.is_preposition or last.text in _UNFINISHED:
        return not is_item
    if last.text in _WANT_AN_OBJECT:
        earlier = token_at(before, len(before) - 2)
        return not is_item and earlier.is_a("word", "mention")
    if last.text == ":":
        return token.is_a("gap")
    if is_item or not last.is_a("word", "mention"):
        return False
    if following[:1].islower() and (is_prose or token.text == "  "):
        return True
    first_word = following.partition(" ")[0]
    return token.is_a("line_break") and len(line) in WRAPPED_LINE and not first_word.istitle()


def statements(tokens: list[Token], text: str) -> Iterator[range]:
    """Give the places of each statement's tokens, with the mark or break that closes it."""
    start = 0
    for place in range(len(tokens)):
        if _is_last(tokens, place, text):
            yield range(start, place + 1)
            start = place + 1


def _is_last(tokens: list[Token], place: int, text: str) -> bool:
    token = tokens[place]
    previous = token_at(tokens, place - 1)
    following = token_at(tokens, place + 1)
    if token.is_break or token.text in (";", "!", "•") or place + 1 == len(tokens):
        return True
    # Dictated notes lose full stops, but keep the capital that follows.
    if text[following.start : following.end] in _OPENINGS:
        return True
    if following.is_a(*HEADINGS) and token_at(tokens, place + 2).text == ":":
        # In "No history: PTSD" the word is no heading.
        return not token.is_a("negation", "other_persons")
    if token.text == "?":
        return not opens_a_doubt(tokens, place)
    if token.text == ".":
        is_address = previous.text == "www" or following.text in ("gov", "org", "com", "va")
        return previous.text not in _ABBREVIATIONS and not is_address
    return False


def opens_a_doubt(tokens: list[Token], place: int) -> bool:
    """Tell whether this is the question mark of "?PTSD", which closes no question."""
    previous = token_at(tokens, place - 1)
    closes_words = previous.is_a("word", "mention") and previous.end == tokens[place].start
    return token_at(tokens, place).text == "?" and not closes_words and previous.text != ")"
