"""Read a cohort and its features from an OMOP CDM."""

from omop_pu.cdm.cohort.extraction import extract_cohort
from omop_pu.cdm.cohort.population import draw_sample
from omop_pu.cdm.db.database import Database
from omop_pu.cdm.db.engines import engine_named
from omop_pu.cdm.db.failures import explain_failure
from omop_pu.cdm.db.opening import describe_source, open_cdm
from omop_pu.cdm.db.urls import database_url
from omop_pu.cdm.features.extraction import extract_features
from omop_pu.cdm.query.listing import list_queries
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
