import pandas as pd
import pytest

from omop_pu import InputError, count_study, load_study
from omop_pu.study.model import Study
from omop_pu.study.pack import packed
from tests.cdm.test_signals import DAY, frames

STUDY = """
period = { start = 2018-01-01, end = 2019-12-31 }
condition.preset = "ptsd"
report.min_cell_count = 0
signals.plain.note_terms = true
signals.extended = { note_terms = true, cues = "cues.toml" }
"""
CUES = """
negation = ["Kein Hinweis auf"]
other_persons = ["shipmate"]
longer_names = ["PTSD clinic"]
"""
NOTES = [
    "Kein Hinweis auf PTSD.",
    "Works at the PTSD clinic.",
    "His shipmate has PTSD.",
    "Denies PTSD.",
    "Has PTSD.",
]


def study_file(folder, cues, text=STUDY):
    (folder / "cues.toml").write_text(cues, encoding="utf-8")
    (folder / "study.toml").write_text(text)
    return folder / "study.toml"


def test_a_study_adds_to_the_built_in_cues(tmp_path):
    notes = pd.DataFrame({"person_id": range(1, 6), "note_date": DAY, "note_text": NOTES})
    study = load_study(study_file(tmp_path, CUES))
    signals = count_study(study, frames() | {"note": notes}).signals
    assert (signals["plain"].persons, signals["extended"].persons) == (4, 1)


def test_the_cues_travel_with_the_study(tmp_path):
    path = study_file(tmp_path, CUES)
    study = load_study(path)
    (tmp_path / "pack.zip").write_bytes(packed(path))
    (tmp_path / "cues.toml").unlink()
    for copy in (
        load_study(tmp_path / "pack.zip"),
        Study.model_validate_json(study.model_dump_json()),
        study.replace(condition={"preset": "depression"}),
    ):
        assert copy.signals["extended"].cues["negation"] == ("Kein Hinweis auf",)


@pytest.mark.parametrize(
    ("cues", "message"),
    [
        ('negations = ["a b"]', 'cues.toml.*"negations".*negation'),
        ('negation = "no way"', "list of phrases"),
        ('negation = [" "]', "list of phrases"),
        ('negation = ["den*"]', "no wildcard"),
        ('[cues]\nnegation = ["x y"]', "remove the line"),
        ("negation = [", "cues.toml"),
        (f"negation = {[str(n) for n in range(5001)]}", "over 5,000"),
    ],
    ids=["kind", "list", "blank", "star", "heading", "syntax", "many"],
)
def test_a_wrong_file(cues, message, tmp_path):
    with pytest.raises(InputError, match=message):
        load_study(study_file(tmp_path, cues))


def test_cues_need_terms(tmp_path):
    text = STUDY.replace("{ note_terms = true,", "{ note_nlp = true,")
    with pytest.raises(InputError, match="cues serve only note_terms"):
        load_study(study_file(tmp_path, CUES, text))
