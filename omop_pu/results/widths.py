"""Keeps a narrow interval from being rounded to a point, which would read as certainty."""

from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import Any, TypeVar

from omop_pu.results.classes import Value
from omop_pu.results.estimate import Contrast, Estimate

Part = TypeVar("Part")


def with_widths(shown: Part, exact: Any) -> Part:
    """Round outward the limits of every interval in `shown` that rounding has closed."""
    widened: Any = shown
    if isinstance(shown, Estimate) and isinstance(exact, Estimate):
        widened = _opened(shown, exact)
    if isinstance(shown, Value) and isinstance(exact, Value):
        parts = {name: with_widths(part, getattr(exact, name)) for name, part in widened}
        widened = widened.model_copy(update=parts)
    elif isinstance(shown, dict) and isinstance(exact, dict):
        widened = {key: with_widths(part, exact.get(key)) for key, part in shown.items()}
    elif isinstance(shown, list) and isinstance(exact, list) and len(shown) == len(exact):
        widened = list(map(with_widths, shown, exact))
    return widened


def _opened(shown: Estimate, exact: Estimate) -> Estimate:
    if shown.lower is None or shown.lower != shown.upper:
        return shown
    if exact.lower is None or exact.upper is None or exact.lower == exact.upper:
        return shown
    # A ratio of 1, as for one more day, says all that it has to say in its later digits.
    digits = 4 if isinstance(shown, Contrast) and shown.lower == 1 else 2
    lower = float(Context(digits, ROUND_FLOOR).create_decimal_from_float(exact.lower))
    upper = float(Context(digits, ROUND_CEILING).create_decimal_from_float(exact.upper))
    limits = {"lower": min(lower, shown.lower), "upper": max(upper, shown.lower)}
    return shown.model_copy(update=limits)
