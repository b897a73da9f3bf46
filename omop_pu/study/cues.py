"""The cues by which mentions in notes are read: the built-in ones, and a study's own."""

import tomllib
from collections.abc import Collection
from functools import cache
from importlib.resources import files
from typing import Annotated, Any

from pydantic import BeforeValidator

from omop_pu.core.errors import suggest
from omop_pu.study.definitions import LONGEST_NAME, presets

MAX_CUES = 5_000

Cues = dict[str, tuple[str, ...]]
"""The phrases of each kind. cues.toml explains the kinds."""


@cache
def built_in_cues() -> Cues:
    text = files("omop_pu.study").joinpath("cues.toml").read_text(encoding="utf-8")
    return {kind: tuple(phrases) for kind, phrases in tomllib.loads(text).items()}


def read_cues(given: Any) -> Cues:
    """Check the keys and phrases of a study's own cues."""
    if not isinstance(given, dict):
        raise ValueError('name one file in quotes, as in "cues.toml".')
    cues: Cues = {}
    for key, phrases in given.items():
        kind = str(key).strip().lower()
        if isinstance(phrases, dict):
            raise ValueError(f"remove the line [{kind[:100]}]. The lists stand under no heading.")
        if kind not in built_in_cues():
            raise ValueError(
                f'unknown kind of cue "{kind[:100]}". {suggest(kind, built_in_cues())}'
            )
        if not isinstance(phrases, list | tuple) or not all(map(_is_phrase, phrases)):
            raise ValueError(
                f'write {kind} as a list of phrases in quotes, such as ["no sign of"], each of 1 '
                f"to {LONGEST_NAME} characters. Spell each form out, since * is no wildcard here."
            )
        cues[kind] = (*cues.get(kind, ()), *phrases)
    if sum(map(len, cues.values())) > MAX_CUES:
        raise ValueError(f"there are over {MAX_CUES:,} cues. Keep those that your notes need.")
    return cues


def _is_phrase(phrase: object) -> bool:
    return (
        isinstance(phrase, str) and 1 <= len(phrase.strip()) <= LONGEST_NAME and "*" not in phrase
    )


OwnCues = Annotated[Cues, BeforeValidator(read_cues)]


def cues_for(terms: Collection[str], own: Cues) -> Cues:
    """Join the built-in cues, a study's own, and the longer names of presets that share a term."""
    cues = {kind: (*phrases, *own.get(kind, ())) for kind, phrases in built_in_cues().items()}
    sought = {term.casefold() for term in terms}
    for preset in presets().values():
        if sought & {term.casefold() for term in preset["note_terms"]}:
            cues["longer_names"] += tuple(preset.get("longer_names", ()))
    return cues
