"""The units and answers that a table of results holds, and the features that each gets."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from omop_pu.cdm.cohort.vocabulary import names_of
from omop_pu.cdm.db.database import Database
from omop_pu.cdm.db.templates import Values
from omop_pu.cdm.features.matrix import ID_FACTOR, VARIANT_FACTOR, Domain, Variant
from omop_pu.cdm.meanings import Answer, answer_in, bound_in
from omop_pu.cdm.placeholders import PLACEHOLDERS, placeholders

NO_NUMBER = -1
# Each becomes a branch of a CASE. Rarer spellings count as no unit.
MAX_UNIT_TEXTS = 250


def number_rules(names: Mapping[int, str], found: Collection[tuple[int, float]] = ()) -> Values:
    """What result_records.sql needs, given operators' and answers' names and the placeholders."""
    sides = {id_: bound_in(name)[0][0] for id_, name in names.items()}
    answers = {id_: answer_in(name) for id_, name in names.items()}
    return {
        "placeholders": found,
        "unanswered_concept_ids": {id_ for id_ in names if answers[id_] is Answer.NONE},
        "under_concept_ids": {
            x for x in names if sides[x] == "<" or answers[x] is Answer.UNDETECTED
        },
        "over_concept_ids": {id_ for id_ in names if sides[id_] == ">"},
    }


def _placeholders(kinds: Sequence[tuple[Any, ...]]) -> set[tuple[int, float]]:
    ends: dict[int, list[float]] = defaultdict(list)
    totals = Counter[int]()
    suspects: dict[int, dict[float, int]] = defaultdict(lambda: defaultdict(int))
    for concept, *_, suspect, lowest, highest, numbers in kinds:
        totals[int(concept)] += int(numbers)
        if suspect:
            suspects[int(concept)][float(suspect)] += int(numbers)
        elif numbers:
            ends[int(concept)] += lowest, highest
    return {
        (concept, value)
        for concept, counts in suspects.items()
        for value in placeholders(ends[concept], counts, totals[concept])
    }


class Variants:
    """Numbers each concept's units or answers. A key replaces the concept in a feature's id."""

    def __init__(self, variants: Collection[Variant]) -> None:
        ordered = sorted(variants, key=lambda each: (each.concept_id, each.qualifier_id))
        pairs = pd.DataFrame(
            [(x.concept_id, x.qualifier_id) for x in ordered], columns=[0, 1], dtype=np.int64
        )
        self._keys = (pairs[0] + (pairs.groupby(0).cumcount() + 1) * VARIANT_FACTOR).to_numpy()
        self._pairs, self.concepts = pd.MultiIndex.from_frame(pairs), pairs[0].unique()
        self.by_key = dict(zip(self._keys.tolist(), ordered, strict=True))

    def keys(self, concept_ids: np.ndarray, qualifier_ids: np.ndarray) -> np.ndarray:
        """0 for a pair that is unknown."""
        pairs = pd.MultiIndex.from_arrays([concept_ids, qualifier_ids])
        return np.r_[self._keys, 0][self._pairs.get_indexer(pairs)]


class ResultKinds(NamedTuple):
    rules: Values
    """For reading the numbers."""
    units: Variants
    """Of the concepts that have several."""
    answers: Variants

    def by_feature(self, domain: Domain) -> dict[int, Variant]:
        kinds = [*((x, self.units) for x in domain.extremes), (domain.answers, self.answers)]
        return {k * ID_FACTOR + x.id: v for x, own in kinds if x for k, v in own.by_key.items()}


def read_result_kinds(database: Database, domain: Domain, values: Values) -> ResultKinds:
    asked = {**values, "placeholder_shapes": PLACEHOLDERS}
    kinds = database.rows("result_kinds", asked, events=[domain.table])
    found = _placeholders(kinds)
    names = names_of(database, {int(id_) for kind in kinds for id_ in kind[3:5]})
    rules = number_rules(names, found)
    units, answers = defaultdict(set), set()
    for concept, unit, text, answer, _, suspect, *_ in kinds:
        if unit != NO_NUMBER and (concept, suspect) not in found:
            units[int(concept)].add((int(unit), text))
        if answer:
            answers.add(Variant(int(concept), int(answer), " = {}"))
    mixed = {concept: found for concept, found in units.items() if len(found) > 1}
    uses = Counter(sorted(text for found in mixed.values() for _, text in found if text))
    texts = sorted(text for text, _ in uses.most_common(MAX_UNIT_TEXTS))
    places = {text: place for place, text in enumerate(texts, start=1)}
    by_unit = {
        _in_unit(concept, unit or -places.get(text, 0))
        for concept, found in mixed.items()
        for unit, text in found
    }
    return ResultKinds({**rules, "unit_texts": texts}, Variants(by_unit), Variants(answers))


def _in_unit(concept_id: int, unit_id: int) -> Variant:
    # A unit's own text is free text of a record, so it stays out of the names that are shared.
    unmapped = f" in unmapped unit {-unit_id}" if unit_id else " with no unit"
    return Variant(concept_id, unit_id, " in {}" if unit_id > 0 else unmapped)
