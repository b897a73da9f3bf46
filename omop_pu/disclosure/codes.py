"""Hides the small counts among the persons whom each code matched.

Codes overlap, and a reader may know that one is the union of any of the others. So exact counts are
shown only if no such sum misses its whole by a small count. Otherwise all are rounded.
"""

from collections.abc import Sequence
from itertools import compress
from math import ceil

from omop_pu.results.models import CodeRow, CodeYearRow

LEAST_STEP = 10


def safe_codes(rows: Sequence[CodeRow], coded: int | None, min_cell_count: int) -> list[CodeRow]:
    def small(count: int) -> bool:
        return 0 < abs(count) < min_cell_count

    def changed(**columns: Sequence[int | None]) -> list[CodeRow]:
        return [
            row.model_copy(update={name: column[k] for name, column in columns.items()})
            for k, row in enumerate(rows)
        ]

    if coded is None:
        return changed(persons=[None] * len(rows), about=[None] * len(rows))
    counts = [None if row.persons is None or small(row.persons) else row.persons for row in rows]
    known = [n for n in counts if n and n != coded]
    if not _misses_narrowly([coded, *known], min_cell_count):
        return changed(persons=counts)
    step = _step(min_cell_count)
    about = [step * int(n / step + 0.5) or None if n and n != coded else None for n in counts]
    # Rounded counts can pin a small one only if each lies at an end of what its figure allows.
    at_end = [bool(n and n % step in (step // 2 - 1, step // 2)) for n in counts]
    if _misses_narrowly([coded, *filter(None, compress(counts, at_end))], min_cell_count):
        about = [None if hide else each for each, hide in zip(about, at_end, strict=True)]
    return changed(persons=[n if n in (0, coded) else None for n in counts], about=about)


def safe_code_years(rows: Sequence[CodeYearRow], min_cell_count: int) -> list[CodeYearRow]:
    """These overlap in every way, and a rare spelling may be free text, so none is exact."""
    if min_cell_count < 2:
        return list(rows)
    step = _step(min_cell_count)
    return [
        row.model_copy(update={"persons": step * int(row.persons / step + 0.5)})
        for row in rows
        if row.persons and row.persons >= step
    ]


def _step(min_cell_count: int) -> int:
    return LEAST_STEP * ceil(2 * min_cell_count / LEAST_STEP)


def _misses_narrowly(counts: Sequence[int], limit: int) -> bool:
    """Whether one of the counts differs from the sum of some others by a small number."""
    for k, whole in enumerate(counts):
        # Bit n says whether some of the others add up to n.
        sums, mask = 1, (1 << whole + limit) - 1
        for part in (*counts[:k], *counts[k + 1 :]):
            sums |= sums << part & mask
        if any(
            sums >> n & 1 for n in range(max(whole - limit + 1, 1), whole + limit) if n != whole
        ):
            return True
    return False
