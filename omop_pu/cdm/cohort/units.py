"""Tells the units of a test's results apart, so that one threshold never spans two.

`results` have a `unit_id`, a `unit_text`, an `amount` and a number of `records`.
"""

import pandas as pd

from omop_pu.cdm.cohort.unit_spellings import unit_symbol
from omop_pu.cdm.cohort.vocabulary import concepts_by_code, names_of
from omop_pu.cdm.db.database import Database
from omop_pu.core.errors import InputError
from omop_pu.study.reference import Criterion

UNITS_NAMED = 10
# Numbers with no unit are on the unit's scale if this share lies within this factor of its range.
ON_SCALE, FACTOR = 0.9, 1.5
_PERCENT = 8554


class Units:
    """Gives each unit one key, whether it is a concept, a UCUM code or text. None has ""."""

    def __init__(self, database: Database, test: Criterion, results: pd.DataFrame) -> None:
        self._test, self._results = test, results
        named = {*test.limits, *test.ranges, test.unit or ""} - {""}
        ucum = concepts_by_code(database, "UCUM", named)
        ids = {*results["unit_id"].tolist(), *test.unit_concept_ids, *ucum}
        self._names = names = names_of(database, ids)
        keys = {id_: unit_symbol(ucum.get(id_, names[id_])) or f"#{id_}" for id_ in ids}
        if _PERCENT in keys:
            keys[_PERCENT] = "%"
        self._keys = keys = keys | {0: ""}
        mapped = results[results["unit_id"] != 0]
        # A spelling means the unit to which other records map it, and a code its own concept.
        spellings = mapped.groupby(mapped["unit_text"].map(unit_symbol))["unit_id"].unique()
        self._meant = {text: keys[x[0]] for text, x in spellings.items() if text and len(x) == 1}
        self._meant |= {unit_symbol(code): keys[id_] for id_, code in sorted(ucum.items())}
        found = list(map(self.key, results["unit_text"], results["unit_id"]))
        self.keys = pd.Series(found, results.index, dtype=object)
        self._sizes = results["records"].groupby(self.keys).sum()

    def key(self, text: str, unit_id: int = 0) -> str:
        return self._keys[unit_id] or self._meant.get(unit_symbol(text), unit_symbol(text))

    def ranges(self) -> pd.DataFrame:
        """The `lowest` and `highest` possible number in each result's unit. NaN if not stated."""
        stated = self._test.ranges
        ends = pd.DataFrame(
            list(stated.values()),
            index=[self.key(unit) for unit in stated],
            columns=["lowest", "highest"],
            dtype=float,
        )
        widest = {"lowest": ends["lowest"].min(), "highest": ends["highest"].max()}
        # A result with no unit could be in any of them.
        ends.loc[""] = widest
        by_unit = ends.groupby(level=0).first()
        found = by_unit.reindex(self.keys).set_axis(self.keys.index)
        return found.fillna(widest) if "" in stated else found

    def thresholds(self) -> pd.Series:
        """Each result's key in the test's `limits`, or NaN if its unit has no threshold."""
        limits = self._test.limits
        if "" in limits:
            return pd.Series("", self.keys.index, dtype=object).where(self._in_one_unit())
        named = self.keys.map({self.key(unit): unit for unit in limits}).astype(object)
        (first, limit), *others = limits.items()
        # A result with no unit could be in any, so it counts only if all have one threshold.
        if all(other == limit for _, other in others):
            named[self._with_bare(named.notna()) & named.isna()] = first
        if named.isna().all():
            raise self._refusal("none of the study's units")
        return named

    def _in_one_unit(self) -> pd.Series:
        test, keys, sizes = self._test, self._keys, self._sizes
        present = set(sizes.index) - {""}
        listed = {keys[id_] for id_ in test.unit_concept_ids} | ({self.key(test.unit or "")} - {""})
        if listed - {""}:
            chosen = listed & present
            if not chosen and "" not in listed & set(sizes.index):
                raise self._refusal("none of the study's units")
        elif listed:
            # 0 is no unit, or else the only one that has no concept.
            chosen = set() if "" in sizes else present - set(keys.values())
            if not chosen and "" not in sizes:
                raise self._refusal("none of the study's units")
        else:
            # The one unit that has a concept, unless another is more common.
            known = present & set(keys.values())
            is_usual = len(known) == 1 and sizes[min(known)] == sizes[list(present)].max()
            chosen = known if is_usual else present
        if len(chosen) > 1:
            raise self._refusal("several units")
        kept = self.keys.isin(chosen)
        return kept if listed and "" not in listed else self._with_bare(kept)

    def _with_bare(self, kept: pd.Series) -> pd.Series:
        """Adds the results that have no unit, if they are on the scale of those `kept`."""
        amounts, records, bare = self._results["amount"], self._results["records"], self.keys == ""
        if not (bare.any() and kept.any()):
            return kept | bare
        low, high = amounts[kept].agg(["min", "max"])
        fits = amounts.between(min(low / FACTOR, low * FACTOR), max(high * FACTOR, high / FACTOR))
        if records[bare & fits].sum() >= ON_SCALE * self._sizes[""]:
            return kept | bare
        if self._sizes[""] > records[kept].sum():
            raise self._refusal("several units")
        return kept

    def _refusal(self, fault: str) -> InputError:
        spelled = {
            f"{id_} ({self._names[id_] or 'unnamed'})"
            if id_
            else f'"{text[:20]}"'
            if text
            else "0 (none)"
            for id_, text in zip(self._results["unit_id"], self._results["unit_text"], strict=True)
        }
        return InputError(
            f"The results of the reference test are in {fault}: they have "
            f"{', '.join(sorted(spelled)[:UNITS_NAMED])}. A threshold holds for one unit. Give one "
            'for each, as in { "mg/g" = 30, "mg/mmol" = 3 }, or one number with its unit alone in '
            "unit_concept_ids (0 for none) or, as a code or text, in unit."
        )
