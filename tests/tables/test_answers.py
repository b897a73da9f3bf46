"""The words and columns in which sheets and signals' files give their verdicts."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

from omop_pu import InputError
from omop_pu.tables.review_sheet import read_sheet
from omop_pu.tables.verdicts import read_verdicts

NAN = np.nan
CHARTS = {"a": "1", "b": "2", "c": "3", "d": "4"}
WORDS = {
    "yes": ["Yes", "TRUE", "1", "1E+00", "Case", "Positive"],
    "no": ["No", "n", "0", "Non-case", "noncase", "Not a case", "non_case"],
    "unsure": [
        *("Inconclusive", "Don\u2019t know", "I don't know", "equivocal", "Undetermined"),
        *("Unable to determine", "Cannot be determined", "not enough information", "unknown"),
    ],
    "unavailable": ["Chart unavailable", "no chart found"],
}
MARKS = [
    *("{}", "{}.", "**{}**", "**{}.**", "*{}*!", "`{}`", '"{}"', "\u201c{}\u201d.", "'{}'", "[{}]"),
    *("Answer: {}", "**Final answer:** {}.", "The answer is **{}**.", "<answer>{}</answer>"),
]


def sheet_answers(source):
    return read_sheet(source, CHARTS, "person_id")[0]["answer"].tolist()


def verdicts(folder, text, name="v.csv", subjects=()):
    (folder / name).write_text(text, encoding="utf-8")
    return read_verdicts(folder / name, np.arange(1, 5), subjects)


@settings(max_examples=120, derandomize=True, deadline=None)
@given(st.sampled_from(list(WORDS)), st.sampled_from(MARKS), st.data())
def test_an_answer_is_read_whatever_marks_surround_it(tmp_path_factory, answer, marks, data):
    cell = marks.format(data.draw(st.sampled_from(WORDS[answer])))
    frame = pd.DataFrame({"person_id": [1, 2], "case": [cell, "no"]})
    assert sheet_answers(frame) == [answer, "no"]
    found = verdicts(tmp_path_factory.mktemp("signal"), frame.to_csv(index=False))
    np.testing.assert_array_equal(found, [{"yes": 1, "no": 0}.get(answer, NAN), 0, NAN, NAN])


@pytest.mark.parametrize(
    "cell", ["yes?", "Yes/No", "No, wait, yes", "not yes", "~~yes~~", "possible case", "-1", "2"]
)
def test_a_cell_that_is_no_plain_answer_is_refused(cell, tmp_path):
    frame = pd.DataFrame({"person_id": [1], "case": [cell]})
    with pytest.raises(InputError, match="Write yes, no"):
        sheet_answers(frame)
    with pytest.raises(InputError, match="Write yes, no"):
        verdicts(tmp_path, frame.to_csv(index=False))


def test_marks_leave_a_probability_as_it_is(tmp_path):
    found = verdicts(tmp_path, "person_id,probability\n1,.5\n2,**0.25**\n3,1e-2\n4,80%")
    np.testing.assert_allclose(found, [0.5, 0.25, 0.01, 0.8])


TICKS = "a,{on},{off},{off}\nb,{off},{on},{off}\nc,{off},{off},{on}\nd,{off},{off},{off}"
CHECKED = TICKS.format(on="Checked", off="Unchecked")


@pytest.mark.parametrize(
    ("heading", "choices", "rows"),
    [
        ("Case (choice={})", ("Yes", "No", "Unsure"), CHECKED),
        ("Is case (choice='{}')", ("Case", "Non-case", "Don\u2019t know"), CHECKED),
        ("Is this patient a case? (choice={})", ("1 - Yes", "0 - No", "9 - Unknown"), CHECKED),
        ("Case..choice.{}.", ("Yes", "No", "Not.sure"), CHECKED),
        ("Case (choice={})", ("Yes", "No", "Unsure"), "a,Yes,,\nb,,No,\nc,,,Unsure\nd,,,"),
        ("is_case___{}", ("yes", "no", "not_sure"), TICKS.format(on=1, off=0)),
        ("is_case___{}", ("yes", "no", "unsure"), TICKS.format(on="yes", off="no")),
    ],
)
def test_redcaps_checkboxes(heading, choices, rows, tmp_path):
    header = ",".join(["Chart", *map(heading.format, choices)])
    (tmp_path / "s.csv").write_text(f"{header}\n{rows}", encoding="utf-8")
    assert sheet_answers(tmp_path / "s.csv") == ["yes", "no", "unsure"]


def test_redcaps_labels_of_a_question_and_of_two_forms(tmp_path):
    text = 'Chart,Complete?,Is this a case?,Complete?\na,,"1, Yes",\nb,,No (0),'
    (tmp_path / "s.csv").write_text(text)
    assert sheet_answers(tmp_path / "s.csv") == ["yes", "no"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("chart,Smoker (choice=Yes),Smoker (choice=No)\na,Checked,Unchecked", 'no column "case"'),
        ("chart,case___1,case___0\na,1,0", "which is yes and which is no"),
        ("chart,Case (choice=Yes),Case (choice=No)\na,Checked,Checked", "ticked too"),
        ("chart,Case (choice=Yes),Case (choice=No)\na,perhaps,Unchecked", "for a ticked box"),
    ],
)
def test_checkboxes_that_give_no_one_answer_are_refused(text, words, tmp_path):
    (tmp_path / "s.csv").write_text(text)
    with pytest.raises(InputError, match=words):
        sheet_answers(tmp_path / "s.csv")


@pytest.mark.parametrize("name", ["llm_verdict", "Predicted probability", "has_PTSD", "read"])
def test_a_column_that_is_named_as_a_verdict_is_one(name, tmp_path):
    found = verdicts(tmp_path, f"person_id,female,{name}\n1,0,1\n2,1,0", subjects=["read", "PTSD"])
    np.testing.assert_array_equal(found, [1, 0, NAN, NAN])


@pytest.mark.parametrize("name", ["female", "case_id", "non_case"])
def test_any_other_lone_column_is_refused(name, tmp_path):
    with pytest.raises(InputError, match='ame it "case"'):
        verdicts(tmp_path, f"person_id,{name}\n1,1\n2,0")


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("v.csv", "person_id,case\n1,yes\n2,\n3,yes", [1, NAN, 1, 0]),
        ("v.csv", "person_id,case\n1,yes\n2,unsure\n99,", [1, NAN, 0, 0]),
        ("v.csv", "person_id,case,why\n1,yes,\n,,a remark", [1, 0, 0, 0]),
        ("v.csv", "person_id,case\n1,\n2,", [NAN] * 4),
        ("v.jsonl", '{"person_id": 1}\n{}\n{"person_id": 3}', [1, 0, 1, 0]),
    ],
)
def test_a_blank_row_in_a_list_of_cases_changes_nobody_else(name, text, expected, tmp_path):
    np.testing.assert_array_equal(verdicts(tmp_path, text, name), expected)


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ('{"answer": "yes"}', 'row 2, "case" holds an object or a list'),
        ('["yes"]', "an object or a list"),
        ("[]", "an object or a list"),
        ("[" * 100_000 + "]" * 100_000, "Line 2 .* nested too deeply"),
        ("1" * 5000, "Line 2 .* too many digits"),
        ("yes", "Line 2 is no JSON object"),
    ],
    ids=["object", "list", "empty list", "deep", "long number", "no quotes"],
)
def test_a_json_verdict_that_is_no_plain_value_is_refused(value, words, tmp_path):
    text = f'{{"person_id": 1, "case": "no"}}\n{{"person_id": 2, "case": {value}}}'
    with pytest.raises(InputError, match=words):
        verdicts(tmp_path, text, "v.jsonl")


def test_other_keys_of_a_json_line_may_be_nested(tmp_path):
    line = json.dumps({"person_id": 2, "case": False, "evidence": [{"quote": "denies"}]})
    np.testing.assert_array_equal(verdicts(tmp_path, line, "v.jsonl"), [NAN, 0, NAN, NAN])
