"""Errors that a user can act on. Each message names the cause and the mend."""

from collections.abc import Iterable
from difflib import get_close_matches


class OmopPuError(Exception):
    """Base of every error that is shown without a traceback."""

    exit_code = 1


class InputError(OmopPuError, ValueError):
    """What the user gave is wrong, so trying again unchanged will not help."""

    exit_code = 2


class EmptyPopulation(InputError):
    """Nobody is in the study's population."""


class NobodyCoded(InputError):
    """The condition matches nobody in the population."""


class SystemFailure(OmopPuError):
    """The database or the machine failed."""


def suggest(word: str, choices: Iterable[str]) -> str:
    known = list(choices)
    nearest = get_close_matches(word.lower(), known, n=1)
    return f'Did you mean "{nearest[0]}"?' if nearest else f"Use one of: {', '.join(known)}."
