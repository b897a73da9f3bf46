import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies as st

from benchmarks.notes import flagged_sentences
from omop_pu.cdm.notes.mentions import MentionReader
from omop_pu.cdm.notes.plain_text import plain_text
from omop_pu.study.cues import built_in_cues
from omop_pu.study.definitions import presets

WORDINGS = tomllib.loads(Path(__file__).with_name("wordings.toml").read_text(encoding="utf-8"))
READER = MentionReader(["PTSD", "post-traumatic stress", "posttraumatic stress", "depression"])
PIECES = st.sampled_from(
    [
        *(phrase for phrases in built_in_cues().values() for phrase in phrases[:8]),
        *["PTSD", "[x]", "[ ]", "\n", "\n\n", "\t", "   ", *"|:?.,;()-'"] * 8,
    ]
)


@pytest.mark.parametrize("kind", WORDINGS)
def test_wordings(kind):
    counted = [text for text in WORDINGS[kind] if READER.affirms(plain_text(text))]
    assert counted == (WORDINGS[kind] if kind == "counted" else [])


def test_labelled_sentences(outside_data):
    flagged = flagged_sentences(outside_data / "notes" / "negation.csv")["mean"]
    assert flagged["The patient's own, affirmed"] >= 0.98
    assert flagged["Negated"] <= 0.03
    assert flagged["Hypothetical"] <= 0.1


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(PIECES, max_size=25), st.sampled_from(["", " "]))
def test_nothing_earlier_in_a_note_hides_a_later_assessment(pieces, space):
    text = space.join(pieces) + ".\n\nAssessment: chronic PTSD, on sertraline."
    assert list(READER.verdicts(text))[-1]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(PIECES, max_size=25))
def test_each_mention_gets_one_verdict(pieces):
    assert len(list(READER.verdicts(" ".join(pieces)))) == pieces.count("PTSD")


@pytest.mark.parametrize("name", presets())
def test_a_presets_longer_names_hold_its_terms_and_do_not_count(name):
    preset = presets()[name]
    reader = MentionReader(preset["note_terms"])
    assert all(reader.affirms(f"Has {term}.") for term in preset["note_terms"])
    for longer in preset.get("longer_names", ()):
        assert reader.terms.search(longer)
        assert not reader.affirms(f"Has {longer}.")


def test_a_longer_name_counts_where_it_is_a_term_itself():
    assert MentionReader(["hypertension", "portal hypertension"]).affirms("Portal hypertension.")
