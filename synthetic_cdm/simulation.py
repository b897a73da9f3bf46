"""Draw a population, its care and its codes, and lay them out as a CDM."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np
import pandas as pd

from synthetic_cdm.catalogue import Catalogue, build_catalogue
from synthetic_cdm.errors import SimulationError
from synthetic_cdm.event_tables import event_tables, visit_table
from synthetic_cdm.exposure import with_cohorts, with_exposure
from synthetic_cdm.faults import IN_HISTORY, IN_TABLES
from synthetic_cdm.histories import draw_history
from synthetic_cdm.kidney import with_kidneys
from synthetic_cdm.new_users import cohort_table, draw_new_users
from synthetic_cdm.notes import note_tables
from synthetic_cdm.person_tables import person_tables
from synthetic_cdm.questionnaire import with_questionnaire
from synthetic_cdm.scenarios import SCENARIOS
from synthetic_cdm.timeline import DATA_END
from synthetic_cdm.vocabulary import VOCABULARY_VERSION, vocabulary_tables

PERSONS_RANGE = (1, 5_000_000)
CONCEPTS_RANGE = (200, 100_000)


@dataclass(frozen=True, eq=False)
class SyntheticCdm:
    """A simulated CDM, and the truth behind it.

    Attributes
    ----------
    tables : dict of str to DataFrame
        The filled columns of each CDM table. The truth is in none of them.
    truth : DataFrame
        A row for every person, including those with no observed day in the study period.
    """

    tables: dict[str, pd.DataFrame]
    truth: pd.DataFrame


def simulate(
    persons: int = 40_000, scenario: str = "random", seed: int = 0, *, concepts: int = 1_200
) -> SyntheticCdm:
    """Simulate a CDM in which the true PTSD cases are known.

    Parameters
    ----------
    persons : int, default 40000
        The number of persons.
    scenario : str, default "random"
        A key of `SCENARIOS`.
    seed : int, default 0
        The same seed gives the same CDM.
    concepts : int, default 1200
        The number of distinct concepts that records draw on, besides those of PTSD.

    Returns
    -------
    SyntheticCdm

    Raises
    ------
    SimulationError
        If the scenario is unknown or a number is out of range.

    Examples
    --------
    >>> len(simulate(100, concepts=200).truth)
    100
    """
    check_request(persons, scenario, seed, concepts)
    catalogue = build_catalogue(concepts)
    shared = shared_tables(catalogue, f"{persons} persons, scenario {scenario}, seed {seed}")
    cdm = draw_cdm(persons, scenario, np.random.default_rng(seed), catalogue, shared)
    # A stream of their own, so that the notes change no other table.
    notes = note_tables(cdm.tables["visit_occurrence"], cdm.truth, np.random.default_rng([seed, 1]))
    return SyntheticCdm(cdm.tables | notes, cdm.truth)


def shared_tables(catalogue: Catalogue, description: str) -> dict[str, pd.DataFrame]:
    """The tables that hold no person."""
    return {**vocabulary_tables(catalogue), "cdm_source": _cdm_source(description)}


def draw_cdm(
    persons: int,
    scenario: str,
    rng: np.random.Generator,
    catalogue: Catalogue,
    shared: dict[str, pd.DataFrame],
) -> SyntheticCdm:
    settings = SCENARIOS[scenario]
    # A stream for each stage: scenarios that differ only in coding share their persons and care.
    population_rng, care_rng, coding_rng, layout_rng, fault_rng, testing_rng = rng.spawn(6)
    affected = fault_rng.random(persons) < settings.affected_share

    streams = population_rng, care_rng, coding_rng
    if settings.arms:
        history = draw_new_users(persons, settings, settings.arms, catalogue, streams)
    else:
        history = draw_history(persons, settings, catalogue, streams)
    if spoil_history := IN_HISTORY.get(settings.fault):
        history = spoil_history(history, affected, catalogue)
    truth = history.truth

    tables = {
        **person_tables(truth, history.timeline, population_rng),
        "visit_occurrence": visit_table(history.visits),
        **event_tables(history.records, history.traits, catalogue, layout_rng),
        **shared,
    }
    if share := settings.tested_share:
        tables = with_questionnaire(tables, history, catalogue, share, testing_rng)
    if settings.exposure_risk_ratio:
        tables = with_exposure(tables, history, catalogue, testing_rng)
    if settings.arms:
        tables = with_cohorts(tables, cohort_table(history, testing_rng), catalogue)
    if settings.kidneys:
        tables, truth = with_kidneys(tables, history, catalogue, rng.spawn(1)[0])
    truth.insert(0, "person_id", tables["person"]["person_id"])
    if spoil_tables := IN_TABLES.get(settings.fault):
        tables, truth = spoil_tables(tables, truth, affected)
    return SyntheticCdm(tables, truth)


def check_request(
    persons: int, scenario: str, seed: int, concepts: int, most: int | None = None
) -> None:
    if scenario not in SCENARIOS:
        raise SimulationError(
            f"There is no scenario {scenario!r}. Choose one of: {', '.join(SCENARIOS)}."
        )
    for name, value, (lowest, highest) in (
        ("persons", persons, (PERSONS_RANGE[0], most or PERSONS_RANGE[1])),
        ("concepts", concepts, CONCEPTS_RANGE),
    ):
        if not isinstance(value, Integral) or not lowest <= value <= highest:
            raise SimulationError(
                f"Cannot simulate {value!r} {name}. "
                f"Give a whole number from {lowest:,} to {highest:,}."
            )
    if not isinstance(seed, Integral) or seed < 0:
        raise SimulationError(f"The seed cannot be {seed!r}. Give a whole number, 0 or more.")


def _cdm_source(description: str) -> pd.DataFrame:
    released = np.datetime64(DATA_END, "s")
    row = {
        "cdm_source_name": "Synthetic PTSD population",
        "cdm_source_abbreviation": "synthetic_cdm",
        "cdm_holder": "omop-pu",
        "source_description": f"Simulated, with no real person: {description}.",
        "source_release_date": released,
        "cdm_release_date": released,
        "cdm_version": "5.4",
        "cdm_version_concept_id": 0,
        "vocabulary_version": VOCABULARY_VERSION,
    }
    return pd.DataFrame([row])
