"""The rule that makes one headline from the two lines of evidence."""

from collections.abc import Iterable, Mapping

from omop_pu.analysis.coding import CodingFit
from omop_pu.validation.plausible import WITH_REPEAT_CODES, WITHOUT_REPEAT_CODES, RangeRule


def leading_method(coding: CodingFit, prevalences: Mapping[str, float]) -> str:
    """The mixture leads where the repeat codes show that coding does not depend on the person.

    Where it does depend, the count from the repeat codes leads. Where neither can be said, the
    higher of the mixture and PULSCAR leads, since both fall short on real records.
    """
    if coding.selective is False and "roc_mixture" in prevalences:
        return "roc_mixture"
    if coding.repeat_count:
        return "repeat_codes"
    return max(("roc_mixture", "pulscar"), key=lambda name: prevalences.get(name, 0))


def range_rule(coding: CodingFit, headline: float, doubts: Iterable[float] = ()) -> RangeRule:
    """Each of `doubts` is what a failed check would multiply the prevalence by."""
    above = max([1.0, *doubts])
    below = 1.0 if coding.selective else min(1.0, coding.without_single_codes or 1)
    if count := coding.repeat_count:
        # The factor was calibrated on this count, so it applies to it under any headline.
        return RangeRule(WITH_REPEAT_CODES, max(above, count.estimate / headline), below)
    return RangeRule(WITHOUT_REPEAT_CODES, above, below)
