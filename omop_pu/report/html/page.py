"""The report as one HTML page."""

import re
from functools import cache
from itertools import count

from jinja2 import Environment, PackageLoader, StrictUndefined

from omop_pu.report.exports.csv_files import report_tables
from omop_pu.report.figures.drawing import Picture
from omop_pu.report.text import basis, evidence, plain_words, strata_wording, wording
from omop_pu.report.text.methods_paragraph import methods_paragraph
from omop_pu.results.models import SharedResults


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("omop_pu.report.html"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(count=wording.count, percent=wording.percent, number=wording.number)
    return environment


def report_page(results: SharedResults, pictures: dict[str, Picture], cdm_name: str) -> str:
    def pages_of(name: str) -> dict[str, Picture]:
        """A figure with its continuations."""
        return {key: each for key, each in pictures.items() if re.sub(r"_\d+$", "", key) == name}

    groups = strata_wording.by_factors(results.strata)
    context = {
        "results": results,
        "question": plain_words.question(results, cdm_name),
        "reasons": plain_words.reasons(results),
        "paragraph": methods_paragraph(results),
        "by_persons": [factors for factors in groups if "year" not in factors],
        "by_years": sorted((factors for factors in groups if "year" in factors), key=len),
        "tables": report_tables(results),
        "pages_of": pages_of,
        "next_table": count(1).__next__,
        "next_figure": count(1).__next__,
        "rests_on": basis.basis_of(results),
        "from_records": basis.from_records(results),
        "basis": basis,
        "evidence": evidence,
        "wording": wording,
        "strata_wording": strata_wording,
    }
    return _environment().get_template("report.html").render(dict(results) | context)
