"""What the shared files and the terminal say."""

import csv
import html
import io
import re
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import pytest
from PIL import Image

from omop_pu.cli.output import show_results
from omop_pu.disclosure.suppression import suppress
from omop_pu.report.exports.csv_files import csv_tables, report_tables
from omop_pu.report.exports.summarised_result import summarised_result
from omop_pu.report.figures.drawing import render
from omop_pu.report.figures.flow import flow_drawing
from omop_pu.report.html.page import report_page
from omop_pu.report.tables.population import uncoded_cases
from omop_pu.report.text import strata_wording
from omop_pu.report.text.methods_paragraph import methods_paragraph
from omop_pu.report.text.plain_words import reasons
from omop_pu.results.models import Results, Stratum, Trend
from tests.report import stored_results as s


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def words(page):
    return " ".join(html.unescape(re.sub(r"(?s)<style.*?</style>|<[^>]+>", " ", page)).split())


def test_the_first_screen_and_the_order_of_sections():
    page = s.rendered(s.caution)["report.html"]
    first = words(page[: page.index("</header>")])
    for text in ("PTSD", "2018-01-01 to 2019-12-31", "14,995 persons aged 18 or over", "DuckDB"):
        assert text in first
    for text in ("records alone", "8.50%", "7.97% to 11.41%", "6.44%", "probably too low"):
        assert text in first
    assert re.findall(r'<h2 id="(\w+)"', page) == [
        *("characteristics", "steps", "groups", "limitations", "paper"),
        *("population", "strata", "trend", "validation", "methods", "features", "provenance"),
    ]
    for text in ("Table 1. The coded, the estimated", "not adjusted for multiple", "do not add up"):
        assert text in words(page)


def test_every_table_and_figure_is_numbered_and_has_its_files():
    files = s.rendered(s.caution)
    page = files["report.html"]
    for kind, tag in (("Table", "<table"), ("Figure", '<svg role="img" aria-label=')):
        numbers = re.findall(rf"<strong>{kind} (\d+)\.", page)
        assert list(map(int, numbers)) == list(range(1, page.count(tag) + 1))
    tables = {name for name in files if name.endswith(".csv")} - {"summarised_result.csv"}
    assert set(re.findall(r">(\w+\.csv)<", page)) == tables
    figures = re.findall(r">(\w+)\.svg<", page)
    expected = {f"figures/{name}.{kind}" for name in figures for kind in ("svg", "png")}
    assert expected == {name for name in files if name.startswith("figures/")}
    ids = re.findall(r' id="([^"]+)"', page)
    assert len(set(ids)) == len(ids)


def test_figures_have_no_stamp_and_ignore_the_users_matplotlib_settings():
    files = s.rendered(s.caution)
    with matplotlib.rc_context({"savefig.bbox": "tight", "figure.facecolor": "red"}):
        again = render("flow", flow_drawing(s.caution()))
    assert (again.svg, again.png) == (files["figures/flow.svg"], files["figures/flow.png"])
    assert set(Image.open(io.BytesIO(again.png)).info) == {"dpi"}
    assert "<metadata" not in again.svg


def test_awkward_names_stay_text_and_many_strata_are_all_tabled():
    files = s.rendered(s.crowded)
    for name in ("flow", "strata_race_sex_age_group"):
        text = "".join(ElementTree.fromstring(files[f"figures/{name}.svg"]).itertext())
        assert "=$\\frac{a$ <script>" in text
    assert "<script" not in files["report.html"]
    assert "Only the 36 largest of 40 are drawn" in files["report.html"]
    strata = rows(files["strata.csv"])
    assert (len(strata), strata[0]["race"]) == (80, f"'{s.AWKWARD}")


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        (s.supported, "Verdict: supported"),
        (s.not_estimable, "The records tell nobody apart."),
        (s.table_run, "could not be tested whether severe cases"),
        (s.reviewed, "puts the prevalence at 11.0%"),
        (s.old_format, "7.22%"),
        (s.hidden, "No trend is given"),
        (lambda: suppress(s.private(s.caution()), 200, 10), "rounded to multiples of 10"),
        (lambda: suppress(s.private(s.caution()), 5000), "cannot be shared"),
    ],
)
def test_each_kind_of_result_is_put_into_words(case, expected):
    text = words(report_page(case(), {}, "unknown"))
    assert expected in text
    assert not re.search(r"\b(None|nan)\b", text)


def test_what_is_hidden_is_never_a_number():
    files = s.rendered(s.hidden)
    assert "Coded: hidden" in files["figures/flow.svg"]
    assert "Unlabelled: hidden" in files["figures/flow.svg"]
    assert "Female" not in files["figures/strata_sex.svg"]
    row = report_tables(s.hidden())["strata_sex"].rows[0]
    assert [cell.text for cell in row.cells[1:5]] == ["hidden"] * 4
    assert not any(map(str.isdigit, "".join(rows(files["strata.csv"])[0].values())))


def test_column_shares_need_a_characteristic_that_is_shown_in_full():
    found = s.stored()
    sexes = rows(csv_tables(s.edited(found))["characteristics"])[:2]
    assert sum(float(row["uncoded_cases_share"]) for row in sexes) == pytest.approx(1)
    partial = s.edited(found, characteristics=found["characteristics"][:1])
    assert uncoded_cases(partial) is None
    assert rows(csv_tables(partial)["characteristics"])[0]["uncoded_cases_share"] == ""


@pytest.mark.parametrize(
    ("verdict", "codes", "expected"),
    [
        ("caution", ["selective_coding"], "as for the total"),
        ("caution", ["weak_signal", "selective_coding"], "few coded or a weak signal"),
        ("not_estimable", ["too_few_coded", "selective_coding"], "too few coded persons"),
    ],
)
def test_a_stratum_gives_only_its_own_reasons(verdict, codes, expected):
    warnings = [{"code": code, "message": "Long."} for code in codes]
    stratum = Stratum(**s.stored()["strata"][0] | {"verdict": verdict, "warnings": warnings})
    assert strata_wording.why(stratum, s.caution()) == expected


def test_a_stratum_does_not_repeat_why_the_total_is_not_estimable():
    total = s.not_estimable()
    assert strata_wording.why(total.strata[0], total) == "as for the total"


def test_a_warning_without_plain_words_is_given_in_full():
    found = s.with_checks(s.unstratified(), "caution", label_leak="A referral.", sampled="Few.")
    assert reasons(s.edited(found)) == ["A referral.", "Few."]


@pytest.mark.parametrize(
    ("disease", "coding", "expected"),
    [
        ("unclear", "higher", "better coding, and whether the disease also changed is unclear"),
        ("higher", "unclear", "more disease, and whether coding also changed is unclear"),
        ("lower", "higher", "both less disease and better coding"),
        ("unclear", "unclear", "cannot tell whether the disease or its coding changed"),
    ],
)
def test_the_trend_sentence(disease, coding, expected):
    trend = s.stored()["trends"][0]
    trend["corrected"]["direction"], trend["coding_sensitivity"]["direction"] = disease, coding
    sentence = strata_wording.trend_sentence(Trend(**trend))
    assert sentence.startswith("From 2018 to 2019 the coded prevalence rose;")
    assert sentence.endswith(f"{expected}.")


def test_the_methods_paragraph_says_only_what_was_done():
    found = s.with_checks(s.stored(), "caution", sampled="A sample.")
    found["prevalence"]["positive_predictive_value"] = 0.8
    found["methods"]["roc_mixture"]["details"]["weights"] = "repeat codes"
    everything, plain = (
        methods_paragraph(s.edited(found, min_cell_count=11)),
        methods_paragraph(s.old_format()),
    )
    for text in (
        "random sample",
        "value of 80%",
        "were weighted",
        "stratified",
        "standardised",
        "below 11",
    ):
        assert text in everything
        assert text not in plain
    refused = methods_paragraph(s.not_estimable())
    assert "could not be estimated" in refused
    assert "label removal" not in refused


def test_strata_in_the_summarised_result():
    found = rows(summarised_result(s.caution()))
    [row] = [
        row
        for row in found
        if (row["strata_level"], row["estimate_name"]) == ("female &&& 2018", "outcome_count")
    ]
    assert (row["strata_name"], row["estimate_value"]) == ("sex &&& year", "255")
    assert row["additional_level"] == "2018-01-01 &&& 2018-12-31"
    settings = [row["estimate_value"] for row in found if row["estimate_name"] == "strata"]
    assert settings == ["sex &&& age_group &&& race &&& year"] * 2 + [""]
    keys = {tuple(v for name, v in row.items() if name != "estimate_value") for row in found}
    assert len(keys) == len(found)


def test_the_terminal_shows_strata_trend_and_standardised_prevalence(capsys):
    for case in (s.caution, s.hidden, s.not_estimable, s.crowded):
        show_results(case(), Path("out"), as_json=False)
    printed = " ".join(capsys.readouterr().out.split())
    assert "Female 7.25% 9.60% (8.68% to 10.61%) 76% supported" in printed
    assert "Female hidden hidden hidden" in printed
    assert "Female 7.25% not estimable" in printed
    assert "the model points to better coding" in printed
    assert "In the standard population Coded prevalence 6.40%" in printed
    assert "The other 20 are in the report." in printed


def test_the_methods_paragraph_names_the_model_error_only_where_the_run_had_one():
    data = Path(__file__).parent.parent / "data"
    present, earlier = (
        methods_paragraph(Results.model_validate_json((data / name).read_bytes()))
        for name in ("stratified_results.json", "run_format_1/private/results.json")
    )
    assert "allowance for model error" in present
    assert "allowance for model error" not in earlier
