"""One disclosure rule: hide the small counts, round the others, and derive the rates from those.

`withholding` first removes the estimates that tell of a small group. Each field then passes as its
class allows, and `restating` derives the estimates anew from the rounded counts.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import pairwise
from math import ceil
from typing import Any, TypeVar, overload

from omop_pu.core.errors import InputError
from omop_pu.core.notice import Notice
from omop_pu.results import classes
from omop_pu.results.cdm_check import CdmCheck
from omop_pu.results.classes import Disclosure, Value, class_of, coarse
from omop_pu.results.counts import AttritionRow, Counts, SharedCounts
from omop_pu.results.layout import estimate_table, with_estimates
from omop_pu.results.models import FeatureRow, Results, SharedResults, Variant
from omop_pu.results.restating import restated
from omop_pu.results.warnings import VARIANT, notice, worded, words_of
from omop_pu.results.widths import with_widths
from omop_pu.results.withholding import passing_rows, signal_counts, without_small_groups
from omop_pu.study.model import MAX_ROUNDING

LEAST_STEP = 5
RARE_FEATURE = "a feature that too few persons have to be named (see private/results.json)"
PRIVATE_TEXT = "The details are in private/results.json."
# For results that do not record a leak's carriers: the check asks for this many.
FEWEST_LEAK_CARRIERS = 20

Part = TypeVar("Part", bound=Value)


def check_rules(min_cell_count: int, round_counts_to: int = 0) -> None:
    if min_cell_count < 0:
        raise InputError("The minimum cell count cannot be negative. 0 gives exact figures.")
    if not 0 <= round_counts_to <= MAX_ROUNDING:
        raise InputError(f"Round counts to a number up to {MAX_ROUNDING}.")


@overload
def suppress(
    unsuppressed: Results, min_cell_count: int, round_counts_to: int | None = None
) -> SharedResults: ...
@overload
def suppress(
    unsuppressed: Counts, min_cell_count: int, round_counts_to: int | None = None
) -> SharedCounts: ...
def suppress(
    unsuppressed: Counts, min_cell_count: int, round_counts_to: int | None = None
) -> SharedCounts:
    """Give counts or results in the form that may leave the site.

    Parameters
    ----------
    unsuppressed : Run, Results or Counts
        What a study found. If it is shared already, its minimum and rounding are never eased.
    min_cell_count : int
        Counts from 1 to one below this are hidden, and the others are rounded to multiples of 5.
        0 gives exact figures.
    round_counts_to : int, optional
        A coarser rounding. By default, the study's.

    Returns
    -------
    SharedResults or SharedCounts
        A `Results` or `Counts` with no person-level data, in which a hidden value is None.
    """
    study = getattr(unsuppressed, "study", None)
    if round_counts_to is None:
        round_counts_to = study.report.round_counts_to if study else 0
    check_rules(min_cell_count, round_counts_to)
    held = unsuppressed.min_cell_count, unsuppressed.round_counts_to
    minimum = max(min_cell_count, held[0])
    rule = Rule(minimum, max(round_counts_to, held[1], LEAST_STEP * (minimum > 1)))
    if isinstance(unsuppressed, SharedCounts) and (rule.minimum, rule.step) == held:
        return unsuppressed
    if not isinstance(unsuppressed, Results):
        return rule.counts(unsuppressed)
    return rule.results(unsuppressed)


def for_analyst(counts: Counts, min_cell_count: int, round_counts_to: int = 0) -> SharedCounts:
    """Exact counts from the minimum up, for the person who runs the study."""
    check_rules(min_cell_count, round_counts_to)
    return Rule(min_cell_count, round_counts_to).counts(counts)


def check_for_analyst(check: CdmCheck, min_cell_count: int) -> CdmCheck:
    rule, rounding = Rule(min_cell_count, 0), Rule(min_cell_count, min_cell_count)
    tables = []
    for row in check.tables:
        parts = {name: rule.part(x, row.records) for name, x in row if name in row.PARTS}
        share = None if parts["unmapped"] is None else row.unmapped_share
        tables.append(rule.passed(row).model_copy(update=parts | {"unmapped_share": share}))
    changes = {
        "tables": tables,
        "attrition": rule.attrition(check.attrition),
        # These overlap each other and the study's own counts, so exact ones could be subtracted.
        "years": [rounding.passed(row) for row in check.years],
        "born_after_observation": rounding.count(check.born_after_observation),
        "min_cell_count": min_cell_count,
    }
    return rule.passed(check).model_copy(update=changes)


@dataclass(frozen=True)
class Rule:
    minimum: int
    step: int
    estimates: bool = True
    """False inside a row whose coded or unlabelled count is hidden."""
    common_features: Collection[str] = ()

    def small(self, count: float | None) -> bool:
        return count is not None and 0 < count < self.minimum

    def count(self, count: int | None) -> int | None:
        if count is None or self.small(count):
            return None
        if self.step < 2 or not count:
            return count
        # Never below the minimum, where it would pass for a small count.
        return self.step * max(int(count / self.step + 0.5), ceil(self.minimum / self.step))

    def part(self, count: int | None, whole: int | None) -> int | None:
        """Hidden also if the rest of its whole is small."""
        if count is None or whole is None or self.small(whole - count):
            return None
        return self.count(count)

    def counts(self, exact: Counts) -> SharedCounts:
        fields = {name: getattr(exact, name) for name in SharedCounts.model_fields}
        return self._with_counts(SharedCounts.model_construct(**fields))

    def results(self, exact: Results) -> SharedResults:
        shown = self._one_study(exact.model_copy(update={"variants": {}}))
        variants = {name: self._variant(each) for name, each in exact.variants.items()}
        return shown.model_copy(update={"variants": variants})

    def _variant(self, variant: Variant) -> Variant:
        """Give a variant the figures that its own shared results would have."""
        if variant.results is None:
            return self.passed(variant)
        shown = variant.with_results(self._one_study(variant.results))
        return shown.model_copy(update={"results": None})

    def _one_study(self, exact: Results) -> SharedResults:
        if self.minimum > 1:
            exact = with_estimates(exact, passing_rows(estimate_table(exact), self))
            exact = without_small_groups(exact, self)
        fields = {name: getattr(exact, name) for name in SharedResults.model_fields}
        names = exact.leak.features if exact.leak else []
        carriers = (exact.leak and exact.leak.carriers) or [FEWEST_LEAK_CARRIERS] * len(names)
        common = [name for name, n in zip(names, carriers, strict=True) if not self.small(n)]
        rule = replace(self, common_features=common)
        if study := exact.study:
            rules = {"min_cell_count": self.minimum, "round_counts_to": self.step}
            fields["study"] = study.model_copy(
                update={"report": study.report.model_copy(update=rules)}
            )
        if exact.prevalence.coded.estimate is None:
            fields |= _without_estimates(exact)
        exact = SharedResults.model_construct(**fields)
        shown = rule._with_counts(exact)
        return with_widths(restated(shown, exact, self), exact) if self.step > 1 else shown

    def passed(self, model: Part) -> Part:
        """Each field as its class allows."""
        rule, changes = self, {}
        row: Any = getattr(model, "population", None) or model
        if isinstance(getattr(row, "persons", None), int) and hasattr(row, "coded"):
            coded = self.part(row.coded, row.persons)
            rule = replace(self, estimates=self.estimates and coded is not None)
            changes = {"coded": coded} if row is model else {}
        fields = type(model).model_fields
        passed = {name: rule._field(value, class_of(fields[name])) for name, value in model}
        return model.model_copy(update=passed | changes)

    def attrition(self, rows: list[AttritionRow]) -> list[AttritionRow]:
        totals = [self.count(row.remaining) for row in rows]
        if self.step < 2:
            # Working up from the study population, no two exact totals differ by a small count.
            last = 0
            for index in reversed(range(len(rows))):
                totals[index] = self.part(rows[index].remaining, rows[index].remaining)
                totals[index] = (
                    None if self.small((totals[index] or last) - last) else totals[index]
                )
                last = totals[index] or last
        # An exclusion that was rounded by itself would narrow down the totals on either side.
        gaps = [None if a is None or b is None else a - b for a, b in pairwise(totals)]
        return [
            AttritionRow(
                reason=row.reason,
                excluded=None if self.small(row.excluded) else gap,
                remaining=total,
            )
            for row, gap, total in zip(rows, [0, *gaps], totals, strict=False)
        ]

    def _with_counts(self, exact: Part) -> Part:
        assert isinstance(exact, Counts)
        signals = {k: signal_counts(x, exact.population, self) for k, x in exact.signals.items()}
        changes = {
            "attrition": self.attrition(exact.attrition),
            "min_cell_count": self.minimum,
            "round_counts_to": self.step,
        }
        # A code that is named for one year keeps its small years, or it would seem to stop there.
        named = {(x.code, x.name) for x in exact.codes_by_year if not self.small(x.persons)}
        by_year = [x for x in exact.codes_by_year if (x.code, x.name) in named]
        withheld = exact.model_copy(update={"signals": signals, "codes_by_year": by_year})
        return self.passed(withheld).model_copy(update=changes)

    def _field(self, value: Any, kind: Disclosure | None) -> Any:
        match kind, value:
            case classes.FREE, _:
                return value
            case classes.COUNT, dict():
                return {name: self.count(n) for name, n in value.items() if not self.small(n)}
            case classes.COUNT, _:
                return self.count(value)
            case classes.ESTIMATE, str() if self.step > 1:
                return None  # Figures that were stored as words cannot be rounded.
            case classes.ESTIMATE, _ if self.estimates:
                return coarse(value) if self.step > 1 else value
            case classes.FEATURES, _:
                return [each if each in self.common_features else RARE_FEATURE for each in value]
            case classes.PRIVATE, str():
                return PRIVATE_TEXT
            case classes.PRIVATE, int() if self.minimum < 2 and self.step < 2:
                return value
            case None, Value():
                return self.passed(value)
            case None, Notice():
                return self._warning(value)
            case None, list():
                return [self._field(each, None) for each in value if not self._rare(each)]
            case None, dict():
                return {name: self._field(each, None) for name, each in value.items()}
        return type(value)() if isinstance(value, list | dict) else None

    def _rare(self, row: object) -> bool:
        """Whether so few persons have a feature that its name tells of them."""
        return isinstance(row, FeatureRow) and self.small((row.coded or 0) + (row.unlabelled or 0))

    def _warning(self, warning: Notice) -> Notice:
        kinds = words_of(warning).classes | {VARIANT: classes.FREE}
        values = {
            name: None
            if x is None or kinds[name] is classes.PRIVATE
            else self._field(x, kinds[name])
            for name, x in warning.values.items()
            if name in kinds
        }
        return worded(Notice(warning.code, values=values))


def _without_estimates(exact: Results) -> dict[str, Any]:
    """Only what was asked and the checks are left, where the coded or the unlabelled are few."""
    kept = {"verdict", "checks", "headline_named", "study", "source", "records_only"}
    kept.add("time_at_risk")
    return {
        name: field.get_default(call_default_factory=True)
        for name, field in Results.model_fields.items()
        if not field.is_required() and name not in {*kept, *Counts.model_fields, "format_version"}
    } | {
        "population": exact.population.model_copy(
            update={
                "codes": [x.model_copy(update={"persons": None}) for x in exact.population.codes]
            }
        ),
        "codes_by_year": [],
        "warnings": list(dict.fromkeys([*exact.warnings, notice("small_cells")])),
    }
