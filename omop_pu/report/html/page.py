"""The report as one HTML page."""

import re
from base64 import b64encode
from functools import cache
from itertools import count

from jinja2 import Environment, PackageLoader, StrictUndefined

from omop_pu.report.exports.csv_files import csv_tables, report_tables
from omop_pu.report.figures.drawing import Picture
from omop_pu.report.text import advice, basis, evidence, plain_words, strata_wording, wording
from omop_pu.report.text.methods_paragraph import (
    methods_file,
    methods_paragraph,
    references,
)
from omop_pu.results.models import SharedResults

MEDIA = {"csv": "text/csv", "txt": "text/plain", "svg": "image/svg+xml", "png": "image/png"}


def _address(content: str | bytes, name: str) -> str:
    """The file itself, so that its link works from disk and in a page that is mailed alone."""
    data = content.encode() if isinstance(content, str) else content
    return f"data:{MEDIA[name.rpartition('.')[2]]};base64,{b64encode(data).decode()}"


def _sections(page: str) -> list[tuple[str, str]]:
    return re.findall(r'<h2 id="(\w+)">(.*?)</h2>', page)


@cache
def environment() -> Environment:
    found = Environment(
        loader=PackageLoader("omop_pu.report.html"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    found.filters.update(count=wording.count, percent=wording.percent, number=wording.number)
    found.filters.update(address=_address, sections=_sections)
    return found


def report_page(results: SharedResults, pictures: dict[str, Picture], cdm_name: str) -> str:
    def pages_of(name: str) -> dict[str, Picture]:
        """A figure with its continuations."""
        return {key: each for key, each in pictures.items() if re.sub(r"_\d+$", "", key) == name}

    groups = strata_wording.by_factors(results.strata)
    paragraph = methods_paragraph(results)
    context = {
        "results": results,
        "question": plain_words.question(results, cdm_name),
        "reasons": plain_words.reasons(results),
        "paragraph": paragraph,
        "references": references(results, paragraph),
        "methods_file": methods_file(results),
        "stems": strata_wording.file_stems(results),
        "csv": csv_tables(results),
        "too_wide": bool(results.prevalence.plausible and results.prevalence.plausible.too_wide),
        "advice": advice,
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
    return environment().get_template("report.html").render(dict(results) | context)
