"""What an author takes from the report: the advice, the tables, the figures and the methods."""

import re
from base64 import b64decode
from pathlib import Path

import pytest
from matplotlib.figure import Figure

from omop_pu.cli.output import show_results
from omop_pu.disclosure.suppression import suppress
from omop_pu.report.exports.csv_files import csv_tables, data_frames, report_tables
from omop_pu.report.exports.summarised_result import summarised_result
from omop_pu.report.figures.estimates import draw_pictures, report_figures
from omop_pu.report.html.page import report_page
from omop_pu.report.share import rendered_files
from omop_pu.report.text import plain_words, strata_wording
from omop_pu.report.text.methods_paragraph import methods_file
from omop_pu.results.warnings import CATALOGUE
from tests.report import stored_results as s
from tests.report.test_presentation import rows, words

VERBS = (
    "add|check|choose|claim|compare|confirm|convert|correct|draw|exclude|fill|find|give|group|"
    "leave|limit|list|load|map|merge|name|publish|put|quote|read|remove|report|review|round|run|"
    "set|shorten|start|study|use|widen"
)
INSTRUCTION = re.compile(rf"(?i)(otherwise |(if|to) [^.]*, |.*[:;] )?({VERBS}) ")


def page_of(results):
    return report_page(results, {}, "unknown")


@pytest.mark.parametrize(
    "text",
    [each.template for each in CATALOGUE.values()]
    + [*plain_words.FAILED.values(), *plain_words.NOT_RUN.values()],
)
def test_every_warning_ends_in_something_to_do(text):
    assert INSTRUCTION.match(re.split(r"(?<=[.>]) (?=[A-Z`])", text)[-1])


@pytest.mark.parametrize(
    ("case", "sentence", "step"),
    [
        (s.for_a_paper, r"You may publish 8.50% .* of shell shock .* records alone", "Review 300 "),
        (s.caution, "Publish 8.50% .* records alone, but only with the limitations", "Review "),
        (s.not_estimable, r"Publish only that 6.44% .* \(records do not tell cases", "Review "),
        (lambda: suppress(s.private(s.caution()), 5000), "Publish no figure", "Widen the study"),
    ],
)
def test_the_first_screen_says_what_to_publish_and_one_next_step(case, sentence, step):
    first = words(page_of(case()).partition("</header>")[0])
    assert re.search(sentence, first)
    assert first.count("Next step:") == first.count(f"Next step: {step}") == 1


def test_a_refused_run_has_no_words_about_an_estimate():
    found = s.edited(s.not_estimable().model_dump(mode="json"), strata=[])
    text = words(page_of(found)).lower()
    for stock in ("plausible range", "assumption", "label removal", "corrected prevalence"):
        assert stock not in text


def test_too_wide_a_range_leaves_no_precise_figure_on_the_first_screen():
    found = s.unstratified()
    found["prevalence"]["plausible"] |= {"too_wide": True, "upper": 0.3141}
    files = rendered_files(s.edited(found))
    first = files["report.html"].partition("</header>")[0]
    assert "anywhere from 8% to 31%" in first and "<svg" in first
    assert not any(precise in first for precise in ("8.50%", "7.97%", "31.41%"))


def test_the_headlines_method_has_one_corrected_value(capsys):
    found = s.unstratified()
    found["methods"]["roc_mixture"]["label_removal"]["corrected_prevalence"] = 0.4321
    show_results(results := s.edited(found), Path("out"), as_json=False)
    assert "43.21" not in page_of(results) + capsys.readouterr().out
    methods = data_frames(results)["methods"].set_index("method")
    assert (
        methods.loc["roc_mixture", "corrected_prevalence"] == results.prevalence.corrected.estimate
    )


@pytest.mark.parametrize(
    ("slope", "noisy", "outcome"),
    [
        ((0.5, 0.4, 0.6), None, "finds too few"),
        ((1.05, 1.01, 1.09), None, "finds slightly too many"),
        ((0.8, 0.1, 1.5), "Too uncertain.", "too noisy to read"),
        ((1.0, 0.9, 1.1), None, "no bias seen"),
    ],
)
def test_label_removal_opens_with_each_methods_outcome(slope, noisy, outcome):
    found = s.unstratified()
    line = dict(zip(("slope", "slope_lower", "slope_upper"), slope, strict=True))
    found["methods"]["pulscar"]["label_removal"] |= line | {"why_not_corrected": noisy}
    section = words(page_of(s.edited(found)).partition('<h2 id="methods">')[2])
    assert f"PULSCAR {outcome} " in section.partition("What this can show")[0]


def test_table_one_adds_up_and_its_differences_follow_from_the_shown_shares():
    table = report_tables(s.for_a_paper())["characteristics"]
    for row in table.rows:
        *shares, uncoded, rest = (" ".join(cell) for cell in row.cells[1:])
        if "no estimate" in shares[1]:
            continue
        coded, *others = (float(re.search(r"([\d.]+)%", x)[1]) / 100 for x in shares)
        for share, shown in zip(others, (uncoded, rest), strict=True):
            spread = ((share * (1 - share) + coded * (1 - coded)) / 2) ** 0.5
            assert float(shown) == pytest.approx((share - coded) / spread, abs=0.005)
    female = table.rows[0].record
    assert female["coded"] + female["uncoded_cases"] + female["others"] == female["persons"]
    assert [cell.text for cell in table.rows[-1].cells[1:]] == [
        "50%",
        "40%",
        "2%",
        "-0.20",
        "-1.31",
    ]
    assert "model's probabilities" in table.note


def test_codes_ratios_and_the_standard_are_named():
    files = s.rendered(s.for_a_paper)
    text = words(files["report.html"])
    assert "Stress about 960" in text and len(rows(files["codes_by_year.csv"])) == 13
    assert "F43.10 Stress " + "\N{EN DASH} " * 7 + "120" in text
    assert "standardised prevalence ratio is 0.80 from codes alone and 1.02 (0.90 to 1.20)" in text
    assert "this points to poorer coding" in text
    assert rows(files["ratios.csv"])[0]["standardised_corrected_ratio"] == "1.02"


def test_a_gamma_curve_is_explained_only_if_it_goes_flat():
    found = s.unstratified()
    for last, flat in ((0.09, True), (0.1, False)):
        curve = enumerate((0.08, 0.09, last))
        found["prevalence"]["plausible"]["curve"] = [
            {"gamma": k, "prevalence": x} for k, x in curve
        ]
        assert ("goes flat" in page_of(s.edited(found))) == flat


def test_the_methods_name_the_codes_and_cite_only_what_was_used():
    text = methods_file(s.for_a_paper())
    for named in ("ICD-10-CM F43.1*", "records alone", "WHO world standard", "\nAhmad and others"):
        assert named in text
    assert "\nScott (2015)" in text and "Rogan" not in text
    assert "probably too low" not in text
    assert "probably too low" in methods_file(s.caution()).partition("\nLimitations\n")[2]


def test_every_link_holds_its_file_or_reaches_its_section():
    files = s.rendered(s.for_a_paper)
    links = re.findall(r'download="(.*?)" href="data:.*?;base64,(.*?)"', files["report.html"])
    assert len(links) > 30
    for name, data in links:
        content = files.get(name) or files[f"figures/{name}"]
        assert b64decode(data) == (content.encode() if isinstance(content, str) else content)
    for case in (s.for_a_paper, s.not_estimable, s.table_run, s.reviewed, s.old_format):
        page = page_of(case())
        assert set(re.findall(r'href="#(\w+)"', page)) <= set(re.findall(r' id="(\w+)"', page))


def test_frames_and_figures_have_the_names_of_the_files():
    results, files = s.for_a_paper(), s.rendered(s.for_a_paper)
    frames, figures = data_frames(results), report_figures(results)
    assert frames.keys() == csv_tables(results).keys()
    assert frames["strata"]["corrected_prevalence"].dtype == float
    assert {f"figures/{name}.png" for name in figures} == {x for x in files if x.endswith(".png")}
    assert all(isinstance(each, Figure) and each.axes for each in figures.values())
    for function in (data_frames, draw_pictures, report_figures):
        with pytest.raises(TypeError, match="Only shared results"):
            function(s.private(results))


def test_a_groups_name_is_no_path_and_takes_no_other_groups_file_or_column():
    found = s.stored()
    names = ["../A b", "a/b", "a_b_2", "研究", "研", "coded"]
    strata = [found["strata"][0] | {"levels": {name: "yes"}} for name in names]
    results = s.edited(found, strata=strata, differences=[], trends=[])
    stems = strata_wording.file_stems(results).values()
    assert len(set(stems)) == len(names)
    assert all(re.fullmatch(r"[a-z0-9_]+", x) and not re.search(r"_\d+$", x) for x in stems)
    last = data_frames(results)["strata"].iloc[-1]
    assert (last["group: coded"], last["coded"]) == ("yes", strata[0]["population"]["coded"])


@pytest.mark.parametrize(
    ("code", "said", "persons"),
    [("year_without_persons", "nobody observed", "0"), ("year_without_codes", "nobody coded", "")],
)
def test_an_empty_year_is_not_called_hidden(code, said, persons, capsys):
    year = {
        "levels": {"year": "2017"},
        "population": {"persons": None, "coded": None},
        "prevalence": {"coded": {}},
        "verdict": "not_estimable",
        "warnings": [{"code": code, "message": "", "values": {"year": 2017}}],
    }
    results = suppress(s.private(s.edited(s.unstratified(), strata=[year])), 5)
    show_results(results, Path("out"), as_json=False)
    assert f"2017 {said} not estimable" in " ".join(capsys.readouterr().out.split())
    years = words(page_of(results).partition('id="trend"')[2].partition("<h2")[0])
    assert said in years and "Shorten the period" in years and "hidden" not in years
    [row] = rows(csv_tables(results)["strata"])
    assert (row["why_not"], row["coded"], row["persons"]) == (said, "0", persons)
    assert "2017,Outcome,NA,outcome_count,integer,0," in summarised_result(results)
