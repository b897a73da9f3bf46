"""Finds a study's terms in a text."""

import re
from collections.abc import Collection

from omop_pu.core.errors import InputError

_HYPHENS = r"\u2010\u2011\u2013-"
_APOSTROPHE = r"['\u2019]"

# At a word's edge only, since names such as HLA-B*27 hold a star.
_WILDCARD = re.compile(r"[^\W\d][*%](?!\w)|(?<!\w)[*%][^\W\d]")


def refuse_wildcards(terms: Collection[str]) -> None:
    """Refuse a term such as `depress*`, which would match nothing without anybody noticing."""
    for term in terms:
        if _WILDCARD.search(term):
            raise InputError(
                f"The term {term!r} has a wildcard, but terms match only as whole words. List "
                "each form of the word."
            )


def term_finder(terms: Collection[str]) -> re.Pattern[str]:
    """Find whole words in any letter case, whatever spaces, hyphens or comma part them."""
    longest_first = sorted(terms, key=len, reverse=True)
    either = "|".join(map(_spellings, longest_first)) or "(?!)"
    return re.compile(rf"(?<!\w)(?:{either})(?!\w)", re.IGNORECASE)


def _spellings(term: str) -> str:
    words = [re.escape(word) for word in term.replace("-", " ").split()]
    # As in SQL, an ASCII letter matches no other, such as the Kelvin sign.
    words = [re.sub(r"[A-Za-z]+", r"(?a:\g<0>)", word) for word in words]
    return rf",?[\s{_HYPHENS}]+".join(words).replace("'", _APOSTROPHE)


def like_patterns(terms: Collection[str]) -> list[str]:
    """Give the patterns by which SQL finds the notes that may hold a term.

    Only ASCII letters and digits are sought, since engines differ on the case of the others.
    """
    return [re.sub(r"[^A-Za-z0-9]+", "%", f" {term} ").lower() for term in terms]
