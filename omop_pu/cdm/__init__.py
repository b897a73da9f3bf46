"""Read a cohort and its features from an OMOP CDM."""

from omop_pu.cdm.cohort.extraction import extract_cohort as extract_cohort
from omop_pu.cdm.cohort.population import draw_sample as draw_sample
from omop_pu.cdm.db.addresses import database_url as database_url
from omop_pu.cdm.db.database import Database as Database
from omop_pu.cdm.db.engines import engine_named as engine_named
from omop_pu.cdm.db.failures import explain_failure as explain_failure
from omop_pu.cdm.db.opening import describe_source as describe_source, open_cdm as open_cdm
from omop_pu.cdm.listing import list_queries as list_queries
from omop_pu.cdm.values import Cohort as Cohort, Features as Features, Source as Source
