"""The report as one HTML page, which needs no script and no other file."""

import re
from base64 import b64encode
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from itertools import count

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup, escape

from omop_pu.report import findings, formats as f, methods, model_methods
from omop_pu.report.answer_methods import test_rule
from omop_pu.report.figures.drawing import Picture
from omop_pu.report.figures.label_removal import label_removal_sentence
from omop_pu.report.tables.estimates import is_in_main_table
from omop_pu.report.tables.population import changing_codes
from omop_pu.report.tables.table import FORMULA_STARTS, Table
from omop_pu.results.models import SharedResults

MEDIA = {
    "csv": "text/csv",
    "txt": "text/plain",
    "svg": "image/svg+xml",
    "png": "image/png",
    "docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
}
LONGEST_UNBROKEN = 24
FEATURES_SHOWN = 10


def _address(content: str | bytes, name: str) -> str:
    """The file itself, so that its link works from disk and in a page that is mailed alone."""
    data = content.encode() if isinstance(content, str) else content
    return f"data:{MEDIA[name.rpartition('.')[2]]};base64,{b64encode(data).decode()}"


def _as_text(text: str) -> str:
    """With a word joiner before what a spreadsheet would run as a formula once it is pasted."""
    return "\u2060" * text.lstrip().startswith(FORMULA_STARTS) + text


def _with_code(text: str) -> Markup:
    """Set as code what stands between backticks, and keep all else as text."""
    escaped = str(escape(text))
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", escaped))


@cache
def _environment() -> Environment:
    found = Environment(
        loader=PackageLoader("omop_pu.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    found.filters.update(
        address=_address,
        as_text=_as_text,
        with_code=_with_code,
        sections=lambda page: re.findall(r'<h2 id="(\w+)">(.*?)</h2>', page),
    )
    found.globals.update(f=f, LONGEST_UNBROKEN=LONGEST_UNBROKEN)
    return found


def template(name: str) -> Template:
    return _environment().get_template(name)


def page(name: str, files: Mapping[str, str | bytes], /, **context: object) -> str:
    """Fills a template that numbers its tables and figures, and links to these files."""
    numbers = {"next_table": count(1).__next__, "next_figure": count(1).__next__}
    return template(name).render(context, files=files, linked=set(), **numbers)


def report_page(
    results: SharedResults,
    tables: Mapping[str, Table],
    pictures: Mapping[str, Picture],
    files: Mapping[str, str | bytes],
    cdm_name: str,
    folder: str,
) -> str:
    counted = Counter(each.status for each in results.checks if each.basis == results.basis)
    return page(
        "report.html",
        files,
        **dict(results) | {"methods": methods, "model_methods": model_methods},
        results=results,
        findings=findings,
        test_rule=test_rule,
        label_removal_sentence=label_removal_sentence,
        tables=_worth_showing(results, tables),
        pictures={name: each for name, each in pictures.items() if each.telling},
        cdm_name=cdm_name,
        folder=folder,
        tally=f.listed(f"{n} {status.replace('_', ' ')}" for status, n in counted.most_common()),
    )


def _worth_showing(results: SharedResults, tables: Mapping[str, Table]) -> dict[str, Table]:
    """The tables and rows that have something to say. The CSV files hold the others."""
    shown = dict(tables)
    leading = [row["name"] for row in tables["features"].records] if "features" in tables else []
    unlisted = ("passed", "not_run") if results.verdict == "not_estimable" else ("passed",)
    rules = {
        "strata": lambda row: not is_in_main_table(row, tables),
        "standardised": lambda row: results.strata or row["why_not"],
        "checks": lambda row: row["counts"] and row["status"] not in unlisted,
        "codes": lambda row: row["persons"] != 0,
        "features": lambda row: row["name"] in leading[:FEATURES_SHOWN],
        "steps": lambda row: not row["range_only"],
        "review_plan": lambda row: results.verdict != "supported",
    }
    shown |= {name: tables[name].where(keep) for name, keep in rules.items() if name in tables}
    if "checks" in shown:
        caption = "The checks that did not pass."
        shown["checks"] = replace(shown["checks"], caption=caption)
    if "codes_by_year" in tables:
        shown["codes_by_year"] = changing_codes(tables["codes_by_year"])
    return {name: table for name, table in shown.items() if len(table)}
