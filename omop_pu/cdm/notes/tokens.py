"""Cuts a note into tokens, and marks each with the kinds of cue that it is."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from omop_pu.study.cues import Cues

_TOKEN = re.compile(
    r"(?P<ticked>\[ ?[x✓✔√+*] ?\]|\( ?[x✓✔+] ?\)|[☑☒✓✔])"
    r"|(?P<unticked>\[[ _-]{0,3}\]|\([ _-]{1,3}\)|[☐□])"
    r"|(?P<word>[^\W_]+(?:(?<=\d)\.\d+)?)"
    r"|(?P<line_break>[^\S\n]*\n\s*)"
    r"|(?P<gap>[^\S\n]*[|\t~](?!\d)[^\S\n]*|[^\S\n]{2,}|\t)"
    r"|(?P<punctuation>\S)",
    re.IGNORECASE,
)
_STRAIGHTENED = str.maketrans("\u2019\u2010\u2011\u2013\u2014", "'----")
PREPOSITIONS = frozenset(
    {"of", "for", "in", "with", "from", "to", "on", "about", "by", "at", "per", "since", "after"}
)


class Token(NamedTuple):
    """A word, a cue of several words, a mention, a check box, a mark or a break."""

    text: str
    """In lower case."""
    kinds: frozenset[str]
    """Its group in `_TOKEN` or "mention", and each key of cues.toml that lists it."""
    start: int
    end: int

    def is_a(self, *kinds: str) -> bool:
        return not self.kinds.isdisjoint(kinds)

    @property
    def is_break(self) -> bool:
        return self.is_a("line_break", "gap")

    @property
    def is_preposition(self) -> bool:
        return self.text in PREPOSITIONS


NOTHING = Token("", frozenset({"line_break"}), 0, 0)
"""What lies before a note's first token and after its last."""
_KINDS = {name: frozenset({name}) for name in (*_TOKEN.groupindex, "mention")}


def token_at(tokens: list[Token], place: int) -> Token:
    return tokens[place] if 0 <= place < len(tokens) else NOTHING


def split(text: str, mentions: list[tuple[int, int]]) -> list[Token]:
    """Cut a text into tokens, of which each mention is one."""
    text = text.translate(_STRAIGHTENED)
    tokens: list[Token] = []
    position = 0
    for start, end in mentions:
        tokens += _tokens_between(text, position, start)
        tokens.append(Token("", _KINDS["mention"], start, end))
        position = end
    tokens += _tokens_between(text, position, len(text))
    return tokens


def _tokens_between(text: str, start: int, end: int) -> Iterator[Token]:
    for found in _TOKEN.finditer(text, start, end):
        yield Token(found[0].lower(), _KINDS[str(found.lastgroup)], *found.span())


class CueFinder:
    """Joins the words of each cue into one token. Where two cues overlap, the longer is read."""

    def __init__(self, cues: Cues) -> None:
        kinds = defaultdict(set)
        for kind, phrases in cues.items():
            for phrase in phrases:
                words = [each.text for each in split(" ".join(phrase.split()), [])]
                kinds[_key(words)].add(kind)
        self.kinds = {key: frozenset({"word", *each}) for key, each in kinds.items()}
        self.beginnings = {key[:count] for key in kinds for count in range(1, len(key) + 1)}

    def marked(self, tokens: list[Token]) -> list[Token]:
        found = []
        place = 0
        while place < len(tokens):
            token, place = self._longest_at(tokens, place)
            found.append(token)
        return found

    def _longest_at(self, tokens: list[Token], first: int) -> tuple[Token, int]:
        """Give the cue that starts here, or else the plain token, and the place after it."""
        longest = tokens[first], first + 1
        if (tokens[first].text,) not in self.beginnings:
            return longest
        words: list[str] = []
        for last in range(first, len(tokens)):
            words.append(tokens[last].text)
            if words[-2:] == ["-", "-"] or _key(words) not in self.beginnings:
                break
            if (kinds := self.kinds.get(_key(words))) and words[-1] != "-":
                cue = Token(" ".join(words), kinds, tokens[first].start, tokens[last].end)
                longest = cue, last + 1
        return longest


def _key(words: list[str]) -> tuple[str, ...]:
    """Leave out the hyphens inside a phrase, so that "rule-out" is "rule out"."""
    return (words[0], *(word for word in words[1:] if word != "-"))
