"""Decides whether a row of note_nlp says that the patient has or had its concept."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

_YES = frozenset({"y", "yes", "t", "true", "1", "1.0"})
_NO = frozenset({"n", "no", "f", "false", "0", "0.0", "-1"})
# The stems of words by which text miners set a finding aside.
_SET_ASIDE = re.compile(
    r"(?<!not)(?<!non)(?:neg(?:at|$)|absent|notpresent|denied|hypothetic|conditional|uncertain"
    r"|possible|probable|suspect|unlikely|ruled?out|family|generic|general$|future|risk"
    r"|someoneelse|associatedwith|other$)"
)
_ASKS_WHOSE = ("subject", "experiencer")
_PATIENT = ("patient", "pt", "self", "undef", "undefined", "unknown", "null", "none", "")
_ASKS_IF_THERE = re.compile(r"(?:is)?(?:exists|polarity|present|presence|affirmed|certain)")
# In JSON, these keys hold the answer to the key above them.
_ANSWER_KEYS = ("value", "label")


@lru_cache(maxsize=10_000)
def term_counts(exists: str, temporal: str, modifiers: str) -> bool:
    """Go by term_exists where it says yes or no, and otherwise by the modifiers."""
    stated = exists.strip().lower()
    if stated in _YES | _NO:
        return stated in _YES
    pairs = [("exists", exists), *_pairs(temporal), *_pairs(modifiers)]
    return not any(_sets_aside(_plain(key), _plain(value)) for key, value in pairs)


def _pairs(modifiers: str) -> Iterator[tuple[str, str]]:
    """Give the keys and values of JSON or of "subject=family; negated". A bare word has no key."""
    try:
        yield from list(_json_pairs("", json.loads(modifiers)))
    except (ValueError, RecursionError):
        text = re.sub(r"(?<==)(\s*[\w-]+)\s+(?=\w+\s*=)", r"\1,", modifiers.replace(":", "="))
        for part in re.split(r"[,;|\n]", text):
            keys = [each for each in part.split("=")[:-1] if _plain(each) not in _ANSWER_KEYS]
            yield keys[-1] if keys else "", part.rpartition("=")[2]


def _json_pairs(key: str, content: Any) -> Iterator[tuple[str, str]]:
    if isinstance(content, list):
        for each in content:
            yield from _json_pairs(key, each)
    elif isinstance(content, dict):
        for name, each in content.items():
            asked = str(content.get("name", key)) if name.lower() in _ANSWER_KEYS else name
            if name != "name":
                yield from _json_pairs(asked, each)
    else:
        yield key, str(content)


def _plain(word: str) -> str:
    """Keep a word's letters, and a number whole."""
    word = word.lower().strip(" \t\"'{}[]")
    return word if word in _YES | _NO else re.sub(r"[^a-z0-9]", "", word)


def _sets_aside(key: str, value: str) -> bool:
    if key in _ASKS_WHOSE:
        return value not in _PATIENT
    if value in _NO:
        return bool(_ASKS_IF_THERE.fullmatch(key))
    if key == "certainty" and value in ("low", "verylow"):
        return True
    if value in _YES or value in ("high", "moderate"):
        return bool(_SET_ASIDE.search(key))
    return bool(_SET_ASIDE.search(value))
