"""Hides the small counts in what `check` finds."""

from omop_pu.disclosure.gate import gated
from omop_pu.disclosure.suppression import suppress
from omop_pu.results.cdm_check import CdmCheck, TableRow, YearRow
from omop_pu.results.models import Counts, Population


def suppress_check(check: CdmCheck, min_cell_count: int) -> CdmCheck:
    def part(count: int | None, whole: int | None) -> int | None:
        if count is None or whole is None:
            return None
        return None if any(0 < n < min_cell_count for n in (count, whole - count)) else count

    def table(row: TableRow) -> TableRow:
        records = part(row.records, row.records)
        unmapped = part(row.unmapped, records)
        datetime_only = part(row.datetime_only, records)
        rest = records and records - (datetime_only or 0)
        return TableRow(
            table=row.table,
            records=records,
            orphans=part(row.orphans, records),
            unmapped=unmapped,
            unmapped_share=None if unmapped is None else row.unmapped_share,
            datetime_only=datetime_only,
            # The two do not overlap, so together they would give the number with a date.
            undated=row.undated and part(row.undated, rest),
        )

    def rounded(count: int | None) -> int | None:
        step = max(min_cell_count, 1)
        return count and (count + step // 2) // step * step

    def year(row: YearRow) -> YearRow:
        # Years overlap each other and the study's own counts, so exact ones could be subtracted.
        observed = part(row.observed, row.observed)
        coded = part(row.coded, observed)
        return YearRow(year=row.year, observed=rounded(observed), coded=rounded(coded))

    population = check.population or Population(persons=None, coded=None)
    counts = suppress(Counts(population=population, attrition=check.attrition), min_cell_count)
    born_later = check.born_after_observation
    suppressed = check.model_copy(
        update={
            "tables": [table(row) for row in check.tables],
            "orphan_periods": part(check.orphan_periods, check.orphan_periods),
            # Rounded, since it may be a row of the attrition that is hidden to protect another.
            "born_after_observation": rounded(part(born_later, born_later)),
            "population": check.population and counts.population,
            "attrition": counts.attrition,
            "years": [year(row) for row in check.years],
            "min_cell_count": min_cell_count,
        }
    )
    return gated(suppressed, check, min_cell_count)
