"""Refiles the verdicts that format 2 stored as readings of charts, and that are signals today."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from omop_pu.review.importing import FRAME
from omop_pu.review.machines import names_a_model
from omop_pu.review.roster import Roster
from omop_pu.review.store import Reading, Role, setting_aside, standing


def refiled_verdicts(stored: Sequence[Reading], read_roster: Callable[[], Roster]) -> list[Reading]:
    """Give the entries that set each misfiled batch aside, and store it again in its right roles.

    A batch holds the readings that were given together. Its copy is a microsecond later, so that
    what corrected it still does.
    """
    batches = defaultdict(list)
    for reading in standing(stored):
        batches[reading.at].append(reading)
    entries = []
    for at, batch in batches.items():
        sources = _files_with_undrawn_persons(batch, read_roster)
        roles = [_role_of(reading, sources) for reading in batch]
        if roles == [reading.role for reading in batch]:
            continue
        entries.append(setting_aside(batch, at + 1))
        for reading, role in zip(batch, roles, strict=True):
            entries.append(reading.model_copy(update={"role": role, "at": at + 1}))
    return entries


def _files_with_undrawn_persons(
    batch: Sequence[Reading], read_roster: Callable[[], Roster]
) -> set[str]:
    # Data frames have no names, so a sheet that came with the verdicts cannot be told from them.
    outside = [each for each in batch if each.role == Role.OUTSIDE and each.source != FRAME]
    if not outside:
        return set()
    in_the_run = read_roster().names
    return {each.source for each in outside if each.person in in_the_run}


def _role_of(reading: Reading, files_with_undrawn_persons: set[str]) -> Role:
    if names_a_model(reading.reviewer, reading.extra):
        return Role.MACHINE
    if reading.source in files_with_undrawn_persons and not reading.reviewer:
        return Role.OUTSIDE
    return reading.role
