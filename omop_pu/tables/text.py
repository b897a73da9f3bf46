"""Turns a user's file into text, and that text into the values of TOML or JSON."""

import json
import math
import re
import tomllib
from collections.abc import Callable
from functools import partial
from typing import Any

from charset_normalizer import CharsetMatch, from_bytes

from omop_pu.core.errors import InputError

MAX_DEPTH = 50
SAVE_AS_UTF8 = 'Save it as UTF-8 ("CSV UTF-8" in Excel).'
# tomllib takes memory by the square of a key's parts, so they are counted before it starts.
_LONG_KEY = re.compile(
    rf"""\.(?:[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+\.){{{MAX_DEPTH}}}"""
)
_TOO_DEEP = f"It is nested too deeply, by more than {MAX_DEPTH} levels. Remove the extra levels."


def decoded(content: bytes, name: object) -> CharsetMatch:
    """Decode UTF-8, UTF-16 or Windows-1252. `str` gives the text, and `encoding` says which."""
    # With nothing to score, the first encoding that fits every byte wins. A score of how much the
    # text looks like prose would take a short UTF-8 table for Windows-1252.
    match = from_bytes(
        content,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise _not_text(name)
    return match


def check_is_text(text: str, name: object) -> None:
    """Refuse a file with a NUL in its first line, as binary files and unmarked UTF-16 have."""
    if re.match(r"[^\r\n]*\0", text):
        raise _not_text(name)


def _not_text(name: object) -> InputError:
    return InputError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. {SAVE_AS_UTF8}")


def as_text(content: bytes, name: object) -> str:
    """Decode a file, and end every line with a line feed alone."""
    text = str(decoded(content, name))
    if "\0" in text:
        raise _not_text(name)
    return re.sub(r"\r\n?", "\n", text)


def parse_toml(text: str) -> dict[str, Any]:
    if _LONG_KEY.search(text):
        raise InputError(_TOO_DEEP)
    try:
        return _parse_shallow(tomllib.loads, text)
    except tomllib.TOMLDecodeError as error:
        position = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(position[1]) - 1].strip()[:100] if position else ""
        shown = f"\n    {line}" if line else ""
        raise InputError(
            f"It is not valid TOML: {str(error)[:200]}.{shown}\n"
            'Write text and codes in straight quotes (") and days as YYYY-MM-DD.'
        ) from None


def parse_json(text: str) -> Any:
    """Parse JSON. A key may not have two values, and `str` gives a number as it was written."""
    loads = partial(json.loads, object_pairs_hook=_once_each, parse_float=_AsWritten)
    try:
        return _parse_shallow(loads, text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"The file is not valid JSON ({error}). Export it again; a table's name ends in .csv."
        ) from None


def _parse_shallow(loads: Callable[[str], Any], text: str) -> Any:
    try:
        content = loads(text)
    except RecursionError:
        raise InputError(_TOO_DEEP) from None
    level = [content]
    for _ in range(MAX_DEPTH + 1):
        parents = [each for each in level if isinstance(each, dict | list)]
        level = [x for each in parents for x in (each.values() if isinstance(each, dict) else each)]
    if parents:
        raise InputError(_TOO_DEEP)
    return content


class _AsWritten(float):
    """A number whose `str` is its text in the file, which shows whether digits were lost."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __str__(self) -> str:
        return self._text


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    content: dict[str, Any] = {}
    for key, value in pairs:
        if content.setdefault(key, value) != value:
            raise InputError(f'The key "{key[:40]}" has two values in one object. Keep one.')
    return content
