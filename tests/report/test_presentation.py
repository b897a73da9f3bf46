"""What the shared files and the terminal say."""

import io
import re
from base64 import b64decode
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

import docx
import matplotlib
import pandas as pd
import pytest

import omop_pu
from omop_pu.cli.output import show_results
from omop_pu.report.page import template
from omop_pu.report.share import data_frames, rendered_files, report_figures, summary_html
from omop_pu.results.wording import number, percent
from tests.report import stored_results as s
from tests.report.stored_results import rows, words
from tests.support.systems import ON_WINDOWS

slow = pytest.mark.slow


def page(case):
    return words(s.rendered(case)["report.html"])


def word_text(files):
    document = docx.Document(io.BytesIO(files["report.docx"]))
    cells = [cell.text for table in document.tables for row in table.rows for cell in row.cells]
    return " ".join([*(each.text for each in document.paragraphs), *cells])


def printed(results, capsys, folder="out"):
    show_results(results, Path(folder), as_json=False)
    return " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.101, "10.1%"),
        (0.08, "8%"),
        (0.076449, "7.64%"),
        (0.0000012, "0.00012%"),
        (0.99999, "99.9%"),
        (1, "100%"),
        (0, "0%"),
        (None, "hidden"),
    ],
)
def test_a_share_is_neither_padded_nor_rounded_up_to_all(value, text):
    assert percent(value) == text


def test_a_command_in_a_step_is_set_as_code_and_the_rest_stays_text():
    macros = template("parts.html").module
    listed = macros.steps([("Give <b>it</b> to `omop-pu <check>`.", None)])
    assert "Give &lt;b&gt;it&lt;/b&gt; to <code>omop-pu &lt;check&gt;</code>." in listed


def test_a_number_has_no_exponent_and_no_negative_zero():
    assert [number(x) for x in (12345, -1e-15, 1.5, 0.00002)] == ["12,300", "0", "1.5", "0.00002"]


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        (s.records, "from records alone. The coded prevalence is 4.3%. Verdict: caution."),
        (s.reviewed, "a review of about 290 of 300 drawn charts"),
        (s.range_only, "Records alone allow only a range"),
        (s.with_tests, "from records and tests"),
        (s.not_estimable, "cannot be estimated from records alone (no discrimination)"),
        (s.all_hidden, "cannot be shared, because it would give back a small count"),
        (s.earlier_release, "Do not publish these figures: release "),
        pytest.param(s.partly_hidden, "hidden small counts hidden", marks=slow),
    ],
)
def test_each_kind_of_result_is_put_into_words(case, expected, capsys):
    text = page(case)
    assert expected in text
    for each in (text, word_text(s.rendered(case)), printed(case(), capsys)):
        assert not re.search(r"\b(None|nan)\b|\.\d*0%|(?i:plausible|gamma)|\bDIR\b", each)


def test_commands_name_the_folder(capsys):
    folder = '"my run"' if ON_WINDOWS else "'my run'"
    assert f"omop-pu review sample {folder} --size 300" in page(s.records)
    shown = printed(s.records(), capsys, "/data/a")
    assert f"review sample {Path('/data/a')} --size 300" in shown


def test_a_range_stands_without_its_point_everywhere_but_in_the_data(capsys):
    results, files = s.range_only(), s.rendered(s.range_only)
    found = [each.prevalence.corrected for each in (results, *results.strata)]
    figures = " ".join(words(x) for name, x in files.items() if name.endswith(".svg"))
    leads = [page(s.range_only), printed(results, capsys), summary_html(results)]
    for text in leads:
        assert re.search(r"only a range: .* 11% to 71% .* Reading 50 charts should narrow", text)
        assert "Quote the range, and no single figure" in text
    assert "in the range of 11% to 71%" in word_text(files)
    for text in (*leads, word_text(files), figures):
        assert not any(percent(each.estimate) in text for each in found)
    assert "Uncoded non-cases" not in leads[0] and "F ÷ A" not in leads[0]
    total = rows(files["prevalence.csv"])[0]
    assert (float(total["corrected_prevalence"]), total["range_only"]) == (
        found[0].estimate,
        "True",
    )


def test_a_warning_gives_no_point_beside_a_range():
    values = {"others": {"PULSCAR": 0.22}, "headline": 0.44}
    warnings = [{"code": "methods_disagree", "values": values}]
    text = summary_html(s.shared(s.exact("range_only"), warnings=warnings))
    assert "PULSCAR gives 22%" in text and "44%" not in text


def test_after_a_review_each_table_and_figure_says_what_it_rests_on():
    files, frames = s.rendered(s.reviewed), data_frames(s.reviewed())
    bases = {name: set(frame["basis"]) for name, frame in frames.items() if name != "provenance"}
    assert bases["methods"] == bases["features"] == bases["repeat_codes"] == {"records"}
    assert bases["strata"] == bases["characteristics"] == bases["trends"] == {"review"}
    for name, text in files.items():
        if name.endswith(".svg"):
            earlier = Path(name).stem in ("label_removal", "methods", "scores")
            said = "records alone, without the charts" if earlier else "records and a review of"
            assert f"Rests on {said}" in words(text)
    assert "Review charts" not in page(s.reviewed) and "Review charts" in page(s.records)


def test_an_earlier_releases_figures_name_it_in_every_file():
    results, files = s.earlier_release(), s.rendered(s.earlier_release)
    release = results.prevalence.corrected.release
    assert rows(files["prevalence.csv"])[0]["release"] == release
    for text in (words(files["figures/prevalence.svg"]), files["methods.txt"], word_text(files)):
        assert f"release {release}" in text
    assert "release's figures. Run the study again" in page(s.earlier_release)
    assert "24 public tasks" not in files["methods.txt"]


def test_every_table_and_figure_is_numbered_and_every_file_is_in_the_page():
    files = s.rendered(s.records)
    text = files["report.html"]
    for kind, tag in (("Table", "<table"), ("Figure", '<svg role="img" aria-label=')):
        numbers = re.findall(rf"<strong>{kind} (\d+)\.", text)
        assert list(map(int, numbers)) == list(range(1, text.count(tag) + 1))
    links = dict(re.findall(r'download="(.*?)" href="data:.*?;base64,(.*?)"', text))
    for path in files.keys() - {"report.html", "results.json", "summarised_result.csv"}:
        content = files[path].encode() if isinstance(files[path], str) else files[path]
        assert b64decode(links[Path(path).name]) == content
    ids = re.findall(r' id="([^"]+)"', text)
    assert len(set(ids)) == len(ids) and set(re.findall(r'<a href="#(\w+)"', text)) <= set(ids)


def test_frames_and_figures_are_those_of_the_files():
    results, files = s.range_only(), s.rendered(s.range_only)
    frames = data_frames(results)
    assert frames["strata"]["corrected_prevalence"].dtype == float
    for name, frame in frames.items():
        stored = pd.read_csv(io.StringIO(files[f"{name}.csv"]))
        assert list(stored) == list(frame)
        numbers = frame.select_dtypes("number")
        pd.testing.assert_frame_equal(stored[list(numbers)], numbers, check_dtype=False)
    figures = {f"figures/{name}.png" for name in report_figures(results)}
    assert figures == {name for name in files if name.endswith(".png")}


@pytest.mark.parametrize("function", [data_frames, report_figures, rendered_files, summary_html])
def test_exact_results_cannot_be_shown(function):
    with pytest.raises(TypeError, match="Only shared results"):
        function(omop_pu.Results.model_validate(s.exact("tested")))


def test_the_files_ignore_the_clock_and_the_users_matplotlib_settings():
    files = s.rendered(s.not_estimable)
    with matplotlib.rc_context({"savefig.bbox": "tight", "figure.facecolor": "red"}):
        assert rendered_files(s.not_estimable(), folder_name="my run") == files
    parts = ZipFile(io.BytesIO(files["report.docx"])).infolist()
    assert {each.date_time[0] for each in parts} == {2000}


@slow
def test_awkward_names_stay_text_and_many_strata_are_all_tabled():
    files = s.rendered(s.crowded)
    for name in ("flow", "strata_race"):
        text = "".join(ElementTree.fromstring(files[f"figures/{name}.svg"]).itertext())
        assert "=$\\frac{a$ <script>" in text
    assert "<script" not in files["report.html"] and s.AWKWARD[:-1] in word_text(files)
    assert page(s.crowded).count(s.LONG) >= 38
    strata = rows(files["strata.csv"])
    assert (len(strata), strata[0]["race"]) == (40, f"'{s.AWKWARD}")


def test_a_groups_name_is_no_path_and_takes_no_other_groups_file_or_column():
    found, names = s.unstratified("tested"), ["../A b", "a/b", "研究", "coded"]
    strata = [s.exact("tested")["strata"][0] | {"levels": {name: "yes"}} for name in names]
    results = s.shared(found, strata=strata)
    stems = [name for name in report_figures(results) if name.startswith("strata_")]
    assert len(stems) == len(names) and all(re.fullmatch("[a-z0-9_]+", x) for x in stems)
    last = data_frames(results)["strata"].iloc[-1]
    assert (last["group: coded"], last["coded"]) == ("yes", results.strata[0].population.coded)


@pytest.mark.parametrize(
    ("code", "said"),
    [("year_without_persons", "nobody observed"), ("year_without_codes", "nobody coded")],
)
def test_an_empty_year_is_not_called_hidden(code, said, capsys):
    year = {
        "levels": {"year": "2017"},
        "population": {"persons": None, "coded": None},
        "prevalence": {"coded": {}},
        "verdict": "not_estimable",
        "warnings": [{"code": code, "values": {"year": 2017}}],
    }
    results = s.shared(s.unstratified("records"), strata=[year])
    assert f"2017 {said} not estimable" in printed(results, capsys)
    row = data_frames(results)["strata"].iloc[0]
    assert (row["why_not"], row["coded"]) == (said, 0)


def test_a_comparison_names_its_subject_and_says_how_much_sites_differ(tmp_path):
    text = words((s.pooled_sites(tmp_path) / "report.html").read_text(encoding="utf-8"))
    assert "Condition PTSD Period 2018-01-01 to 2019-12-31" in text
    assert re.search(
        r"corrected prevalence runs from .*?\(South\) to .*?\(West\), which is 3", text
    )
    assert "The sites differ by more than" in text and "same persons" not in text


def test_a_comparison_gives_no_point_for_a_run_that_has_only_a_range(tmp_path):
    wide = s.range_only()
    found = omop_pu.compare(s.sites(tmp_path, {"a": wide, "b": s.with_tests()}), tmp_path / "out")
    text, point = (
        (tmp_path / "out/report.html").read_text("utf-8"),
        wide.prevalence.corrected.estimate,
    )
    assert "11% to 71%" in words(text) and percent(point) not in words(text)
    assert str(point) not in found._repr_html_()
    assert found.table()["corrected_estimate"][0] == point
