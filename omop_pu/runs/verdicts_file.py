"""private/model_verdicts.csv: a language model's verdicts, beside people's answers."""

import pandas as pd

from omop_pu.report.formats import printable
from omop_pu.report.tables.table import csv_text
from omop_pu.review.model.summary import differences_of
from omop_pu.review.store import all_readings
from omop_pu.runs.estimates import Files
from omop_pu.runs.manifest import VERDICTS_EXPORT
from omop_pu.runs.reviewed import Review
from omop_pu.tables.review_sheet import NO, YES, written_ids


def verdict_files(review: Review) -> Files:
    """Give the table, if there are verdicts. The charts on which people differ come first."""
    verdicts = review.verdicts.of_model
    if not verdicts:
        return {}
    queue = review.queue(all_readings(review.home), stopped=False)
    differing = {each.verdict.person for each in differences_of(queue, verdicts)}
    answers = {person: queue.said_of(chart).verdict for chart, person in review.charts.items()}
    charts = {person: chart for chart, person in review.charts.items()}
    rows = []
    for person, verdict in verdicts.items():
        rows.append(
            {
                "model_says": verdict.said.value,
                "people_say": {True: YES, False: NO, None: ""}[answers.get(person)],
                "differs": YES if person in differing else "",
                "quotation": printable(verdict.quotation),
                "remark": verdict.remark,
                "share_cut": round(verdict.left_out, 3),
                "tokens": verdict.tokens,
                "chart": charts.get(person, ""),
            }
        )
    table = pd.DataFrame(rows)
    shown = review.roster.shown[review.roster.names.get_indexer(list(verdicts))]
    table.insert(0, shown.name, written_ids(shown.tolist()))
    table = table.sort_values("differs", ascending=False, kind="stable")
    return {VERDICTS_EXPORT: csv_text(table)}
