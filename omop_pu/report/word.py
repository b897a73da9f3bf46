"""The Word file: the first draft of a paper, with its statistical supplement."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from docx.document import Document
from docx.shared import Mm, Pt

from omop_pu.report import findings, formats as f
from omop_pu.report.citations import Citations
from omop_pu.report.document import add_figure, add_paragraph, add_table, as_bytes, new_document
from omop_pu.report.figures.drawing import Picture
from omop_pu.report.methods import methods
from omop_pu.report.paper_results import Places, result_paragraphs
from omop_pu.report.record_checklist import checklist
from omop_pu.report.supplement import EQUATION, supplement
from omop_pu.report.tables.estimates import VERDICT, is_in_main_table
from omop_pu.report.tables.table import Table
from omop_pu.results.models import SharedResults

# In the order in which they stand.
MAIN_TABLES = (
    *("characteristics", "prevalence", "evidence", "standardised", "ratios", "trends"),
    *("incidence", "contrasts", "code_accuracy"),
    *("regression_", "variants", "algorithms", "signal_accuracy"),
)
SUPPLEMENT_TABLES = (
    *("priors", "prior_sensitivity", "review", "review_bands", "reference", "signals"),
    *("methods", "features", "strata", "codes"),
)
FIGURES = ("flow", "prevalence", "incidence", "label_removal", "strata_", "trend_", "regression_")
MOST_OF_A_KIND = 6
INDENT = 10


def word_file(
    results: SharedResults,
    tables: Mapping[str, Table],
    pictures: Mapping[str, Picture],
    cdm_name: str,
) -> bytes:
    tables = _for_a_paper(tables)
    main_tables = _chosen(MAIN_TABLES, tables)
    further_tables = _chosen(SUPPLEMENT_TABLES, tables)
    figures = _chosen(FIGURES, pictures)
    places = {name: f"Table {k}" for k, name in enumerate(main_tables, start=1)}
    places |= {name: f"Table S{k}" for k, name in enumerate(further_tables, start=1)}
    places |= {f"figures/{name}": f"Figure {k}" for k, name in enumerate(figures, start=1)}
    cite = Citations()
    method_sections = methods(results, cite).sections
    supplement_sections = supplement(results, places, cite)

    document = new_document(results.name)
    for term, text in findings.question(results, cdm_name).items():
        add_paragraph(document, text, f"{term}: ").paragraph_format.space_after = Pt(0)
    document.add_heading("Methods")
    _add_sections(document, {title: [text] for title, text in method_sections.items()})
    document.add_heading("Results")
    for text in result_paragraphs(results, places):
        add_paragraph(document, text)
    document.add_heading("Limitations")
    add_paragraph(document, " ".join(findings.limitations(results)))
    if cite.works:
        document.add_heading("References")
    for number, work in enumerate(cite.works, start=1):
        add_paragraph(document, f"{number}. {work}").paragraph_format.space_after = Pt(2)

    _start_page(document, "Tables")
    _add_tables(document, main_tables, tables, places)
    if figures:
        _start_page(document, "Figures")
    for name in figures:
        add_figure(document, pictures[name], f"{places[f'figures/{name}']}. ")
    if supplement_sections or further_tables:
        _start_page(document, "Statistical supplement")
    _add_sections(document, supplement_sections)
    _add_tables(document, further_tables, tables, places)
    _start_page(document, "RECORD checklist")
    add_table(document, checklist(results, places), "")
    return as_bytes(document)


def _for_a_paper(tables: Mapping[str, Table]) -> dict[str, Table]:
    """Leave out the verdicts, and the rows that another table has or that say nothing."""
    shown = dict(tables)
    if "strata" in shown:
        shown["strata"] = shown["strata"].where(lambda row: not is_in_main_table(row, tables))
    for name in shown.keys() & {"prevalence", "incidence", "strata"}:
        table = shown[name]
        remarks = [f"{row['label']}: {row['note']}." for row in table.records if row["note"]]
        shown[name] = replace(table.without(VERDICT), note=f.sentences(table.note, *remarks))
    return {name: table for name, table in shown.items() if len(table)}


def _chosen(wanted: Iterable[str], available: Iterable[str]) -> list[str]:
    """Give the wanted names that are there. One that ends in "_" stands for all that start so."""
    names = []
    for each in wanted:
        own = [x for x in available if x == each or (each.endswith("_") and x.startswith(each))]
        names += own if each == "regression_" else own[:MOST_OF_A_KIND]
    return names


def _start_page(document: Document, title: str) -> None:
    document.add_heading(title).paragraph_format.page_break_before = True


def _add_sections(document: Document, sections: Mapping[str, list[str]]) -> None:
    for title, paragraphs in sections.items():
        document.add_heading(title, level=2)
        for text in paragraphs:
            paragraph = add_paragraph(document, text.removeprefix(EQUATION))
            if text.startswith(EQUATION):
                paragraph.paragraph_format.left_indent = Mm(INDENT)
                paragraph.runs[0].italic = True


def _add_tables(
    document: Document, names: Iterable[str], tables: Mapping[str, Table], places: Places
) -> None:
    for name in names:
        add_table(document, tables[name], f"{places[name]}. ")
