"""Finds the numbers that stand for no result, in a test whose possible range is not stated."""

from collections.abc import Collection, Mapping

import numpy as np

_REPEATS = {int(digit * size) for digit in "789" for size in range(2, 11)}
_ALL_NINES = {10**size - 1 for size in range(3, 11)}
# The highest numbers that fit a field of fixed width, such as 997 to 999.
_TOP_OF_FIELD = {
    *_ALL_NINES,
    *(10**size - less for size in range(2, 8) for less in (1, 2, 3)),
    *(99.9, 99.99, 999.9, 999.99, 9999.9, 9999.99),
}
_NEGATIVE = {*range(-9, 0), *(-each for each in _REPEATS)}
PLACEHOLDERS = frozenset(float(each) for each in _REPEATS | _TOP_OF_FIELD | _NEGATIVE)
"""The numbers that may stand for no result."""

ALWAYS_FROM = 999_999
# A placeholder is more than this many times the highest other result. See `_factor`.
NEAR = 1.2
FAR = 2.5
# A heap is at least this many and this share of the results.
HEAP = 5
HEAP_SHARE = 0.05
# A heap is compared with this quantile of the others, so that a typing error cannot hide it.
HEAP_QUANTILE = 0.99
WIDEST_SIGNED_SCALE = 9


def placeholders(others: Collection[float], counts: Mapping[float, int], total: int) -> set[float]:
    """Which of one test's numbers stand for no result.

    `counts` has those that are among `PLACEHOLDERS`, and `others` the rest, or their extremes.
    A number that lies among the other results is a result, however many persons share it.
    """
    found = {
        value for value, count in counts.items() if _is_heap_of_nines(value, count, others, total)
    }
    if not others:
        return found
    lowest = min(others)
    highest = max(others)
    # A scale from -3 to 3 has no other numbers below 0.
    if 1 < highest <= WIDEST_SIGNED_SCALE and -highest in counts:
        lowest = min(lowest, -highest)
    for value in sorted(counts.keys() - found, key=abs):
        if value < 0:
            is_beyond = lowest >= 0 or value < min(lowest * NEAR, lowest - WIDEST_SIGNED_SCALE)
        else:
            is_beyond = value > highest * _factor(value, lowest)
        if is_beyond:
            found.add(value)
        else:
            lowest = min(lowest, value)
            highest = max(highest, value)
    return found


def _factor(value: float, lowest: float) -> float:
    """How many times the highest other result `value` must be, to be a placeholder.

    Loaders mostly write nines. But 97 to 99 are also ordinary results, such as of glucose, so they
    are suspect only on a score, which starts at 0. And 77 or 888 may be a result of any test.
    """
    if value in _TOP_OF_FIELD and (value > 99 or lowest == 0):
        return NEAR
    return FAR


def _is_heap_of_nines(value: float, count: int, others: Collection[float], total: int) -> bool:
    size = abs(value)
    if size not in _ALL_NINES:
        return False
    if size >= ALWAYS_FROM:
        return True
    if count < max(HEAP, HEAP_SHARE * total):
        return False
    if not others:
        return True
    usual = np.quantile(np.sign(value) * np.array(list(others)), HEAP_QUANTILE, method="higher")
    return bool(size > usual * NEAR)
