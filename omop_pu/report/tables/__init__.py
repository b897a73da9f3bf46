"""The report's tables. Each is one data frame, which serves every way of showing it."""

from dataclasses import replace

from omop_pu.report import findings, regressions
from omop_pu.report.tables.answers import answer_tables
from omop_pu.report.tables.derivation import derivation_tables
from omop_pu.report.tables.estimates import estimate_tables
from omop_pu.report.tables.every_estimate import every_estimate
from omop_pu.report.tables.incidence import incidence_tables
from omop_pu.report.tables.population import population_tables
from omop_pu.report.tables.table import Table
from omop_pu.report.tables.validation import validation_tables
from omop_pu.report.tables.variants import variant_tables
from omop_pu.results.counts import require_shared
from omop_pu.results.models import SharedResults


def report_tables(results: SharedResults) -> dict[str, Table]:
    """Each table that has a row, by the name of its CSV file, marked with what it rests on."""
    require_shared(results)
    tables = incidence_tables(results) if results.time_at_risk else estimate_tables(results)
    tables |= derivation_tables(results)
    tables |= population_tables(results)
    tables |= answer_tables(results)
    tables |= validation_tables(results)
    tables |= regressions.regression_tables(results)
    tables |= variant_tables(results)
    tables["estimates"] = every_estimate(results)
    return {name: _marked(table, results) for name, table in tables.items() if len(table)}


def _marked(table: Table, results: SharedResults) -> Table:
    frame = table.frame
    caption = table.caption
    if table.basis:
        frame = frame if "basis" in frame else frame.assign(basis=table.basis)
        caption += f" Rests on {findings.rests_on(results, table.basis)}."
    if (release := findings.release(results)) and table.basis != "counts":
        frame = frame.assign(release=release)
    return replace(table, frame=frame, caption=caption)
