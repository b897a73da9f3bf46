"""Read a cohort and its features from an OMOP CDM."""

from omop_pu.cdm.cohort import extract_cohort
from omop_pu.cdm.database import Database
from omop_pu.cdm.engines import engine_named
from omop_pu.cdm.failures import explain_failure
from omop_pu.cdm.features import extract_features
from omop_pu.cdm.listing import list_queries
from omop_pu.cdm.opening import describe_source, open_cdm
from omop_pu.cdm.population import draw_sample
from omop_pu.cdm.urls import database_url
from omop_pu.cdm.values import AttritionStep, CodeMatch, Cohort, Feature, Features, Source

__all__ = [
    "AttritionStep",
    "CodeMatch",
    "Cohort",
    "Database",
    "Feature",
    "Features",
    "Source",
    "database_url",
    "describe_source",
    "draw_sample",
    "engine_named",
    "explain_failure",
    "extract_cohort",
    "extract_features",
    "list_queries",
    "open_cdm",
]
