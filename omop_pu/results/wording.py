"""Fills a warning's template with its values."""

import re
from collections.abc import Callable, Mapping
from string import Formatter
from typing import Any

from omop_pu.results.classes import Disclosure

MOST_LISTED = 10
_LISTS: dict[str, Callable[[Any], str]] = {
    "some": lambda items: (
        ", ".join(map(str, items[:MOST_LISTED])) + " and others" * (len(items) > MOST_LISTED)
    ),
    "gives": lambda shares: " and ".join(f"{name} gives {x:.2%}" for name, x in shares.items()),
    "about": lambda counts: (
        "; ".join([f"{name} (about {n:,})" for name, n in counts.items()][:MOST_LISTED])
        + " and others" * (len(counts) > MOST_LISTED)
    ),
}


class Words:
    """A `str.format` template, and the disclosure class of each of its values.

    A clause in <angle brackets> is left out if one of its values is withheld or empty. The format
    of a list is its separator, or "some" for its first few items.
    """

    def __init__(self, template: str, **classes: Disclosure) -> None:
        self.template, self.classes = template, classes

    def filled(self, values: Mapping[str, Any]) -> str:
        text = ""
        for index, clause in enumerate(re.split("[<>]", self.template)):
            if index % 2 and any(
                values.get(name) in (None, "", [], {}) for name in names_in(clause)
            ):
                continue
            for literal, name, form, _ in Formatter().parse(clause):
                text += literal + (_formatted(values.get(name), form or "") if name else "")
        return text


def names_in(template: str) -> set[str]:
    return {name for _, name, _, _ in Formatter().parse(template) if name}


def _formatted(value: Any, form: str) -> str:
    if value is None:
        return "(not shown)"
    if form in _LISTS:
        return _LISTS[form](value)
    return (form or ", ").join(map(str, value)) if isinstance(value, list) else format(value, form)
