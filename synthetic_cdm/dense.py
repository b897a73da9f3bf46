"""A CDM with a health system's records or persons, drawn a batch of persons at a time."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from synthetic_cdm.catalogue import FIRST_TAIL_ID, LOCAL_VOCABULARY, Catalogue, build_catalogue
from synthetic_cdm.simulation import SyntheticCdm, check_request, draw_cdm, shared_tables

CONCEPTS, ORDINARY_CONCEPTS = 50_000, 1_200
MOST_ORDINARY = 25_000_000
TAIL_VOLUME, TAIL_DECAY = 18.0, 1.05
# Each concept of the tail has this many ancestors, which makes a million rows in all.
CLASS_LEVELS = 12
FIRST_CLASS_ID = 2_050_000_000
PERSONS_AT_ONCE = 5_000


def simulate_dense(
    persons: int = 40_000, scenario: str = "random", seed: int = 0
) -> Iterator[SyntheticCdm]:
    """Simulate about 500 records a person, of 50,000 concepts with a million ancestor rows.

    Parameters
    ----------
    persons : int, default 40000
        The number of persons.
    scenario : str, default "random"
        A key of `SCENARIOS`.
    seed : int, default 0
        The same seed gives the same CDM.

    Returns
    -------
    iterator of SyntheticCdm
        The CDM in batches of persons, for `write_cdm`. The first also holds the vocabulary.

    Raises
    ------
    SimulationError
        If the scenario is unknown or a number is out of range.
    """
    check_request(persons, scenario, seed, CONCEPTS)
    return _batches(persons, scenario, seed, dense=True)


def ordinary_batches(persons: int, scenario: str, seed: int) -> Iterator[SyntheticCdm]:
    """Records like those of `simulate`, without notes, for more persons than it can hold."""
    check_request(persons, scenario, seed, ORDINARY_CONCEPTS, MOST_ORDINARY)
    return _batches(persons, scenario, seed, dense=False)


def _batches(persons: int, scenario: str, seed: int, dense: bool) -> Iterator[SyntheticCdm]:
    shape = (CONCEPTS, TAIL_VOLUME, TAIL_DECAY) if dense else (ORDINARY_CONCEPTS,)
    catalogue, at_once = build_catalogue(*shape), PERSONS_AT_ONCE * (1 if dense else 10)
    description = (
        f"{persons} persons{' with dense records' * dense}, scenario {scenario}, seed {seed}"
    )
    shared = shared_tables(_with_classes(catalogue) if dense else catalogue, description)
    ids_used: Counter[str] = Counter()
    for start in range(0, persons, at_once):
        size, rng = min(at_once, persons - start), np.random.default_rng([seed, start])
        batch = draw_cdm(size, scenario, rng, catalogue, shared)
        personal = {name: table for name, table in batch.tables.items() if "person_id" in table}
        for table in (*personal.values(), batch.truth):
            for column in ids_used.keys() & table.columns:
                table[column] += ids_used[column]
        ids_used.update({f"{name}_id": len(table) for name, table in personal.items()})
        if "cohort" in batch.tables:
            personal["cohort"] = batch.tables["cohort"]
            personal["cohort"]["subject_id"] += start
        yield replace(batch, tables=personal) if start else batch


def _with_classes(catalogue: Catalogue) -> Catalogue:
    """Hang the tail from a binary tree of classes, in which node n has the parent n // 2."""
    nodes = np.arange(1, 2**CLASS_LEVELS)
    classes = pd.DataFrame(
        {
            "concept_id": FIRST_CLASS_ID + nodes,
            "concept_name": [f"Synthetic class {node}" for node in nodes],
            "domain_id": "Observation",
            "vocabulary_id": LOCAL_VOCABULARY,
            "concept_code": [f"CLASS{node}" for node in nodes],
            "parent_id": np.where(nodes > 1, FIRST_CLASS_ID + nodes // 2, np.nan),
        }
    )
    concepts, leaves = catalogue.concepts.copy(), 2 ** (CLASS_LEVELS - 1)
    in_tail = concepts["concept_id"] >= FIRST_TAIL_ID
    concepts.loc[in_tail, "parent_id"] = FIRST_CLASS_ID + leaves + concepts.index[in_tail] % leaves
    return replace(catalogue, concepts=pd.concat([concepts, classes], ignore_index=True))
