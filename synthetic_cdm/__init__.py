"""A seeded simulator of OMOP CDM 5.4 databases in which the true PTSD cases are known."""

from synthetic_cdm.catalogue import LEAK_CONCEPT_ID
from synthetic_cdm.dense import simulate_dense
from synthetic_cdm.errors import SimulationError
from synthetic_cdm.scenarios import SCENARIOS, Scenario
from synthetic_cdm.simulation import SyntheticCdm, simulate
from synthetic_cdm.timeline import STUDY_END, STUDY_START
from synthetic_cdm.writer import write_cdm

__all__ = [
    "LEAK_CONCEPT_ID",
    "SCENARIOS",
    "STUDY_END",
    "STUDY_START",
    "Scenario",
    "SimulationError",
    "SyntheticCdm",
    "simulate",
    "simulate_dense",
    "write_cdm",
]
