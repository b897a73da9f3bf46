"""The long table of every estimate, for programs. No page shows it."""

from collections.abc import Mapping

from omop_pu.report.tables.table import Record, Table, frame_of
from omop_pu.results.layout import estimate_table
from omop_pu.results.models import SharedResults
from omop_pu.results.rows import EstimateRow

COLUMNS = (
    *("quantity", "estimator", "levels", "reference", "name", "term", "measure", "basis", "method"),
    *("estimate", "lower", "upper", "range_only"),
    *("persons", "coded", "reference_persons", "reference_coded"),
)


def every_estimate(results: SharedResults) -> Table:
    """Give one row for each estimate that is shared."""
    frame = frame_of(
        _record(row, results) for row in estimate_table(results) if not _is_hidden(row)
    )
    return Table("Every estimate, with its 95% limits.", frame, columns={})


def _is_hidden(row: EstimateRow) -> bool:
    return row.estimate is None and row.lower is None and row.upper is None


def _record(row: EstimateRow, results: SharedResults) -> Record:
    record = {name: getattr(row, name) for name in COLUMNS}
    if results.time_at_risk and row.quantity == "prevalence":
        record["quantity"] = "proportion_of_new_cases"
    return record | {"levels": _spelled(row.levels), "reference": _spelled(row.reference)}


def _spelled(levels: Mapping[str, str] | None) -> str | None:
    """Write levels as in "sex = female; year = 2019"."""
    if not levels:
        return None
    return "; ".join(f"{factor} = {level}" for factor, level in levels.items())
