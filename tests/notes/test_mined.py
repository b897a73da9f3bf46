import pytest

from omop_pu.cdm.notes.mined import term_counts

AFFIRMING = [
    "negated=no,subject=patient, certainty=undef,conditional=false,general=false",
    "certainty=Positive;experiencer=Patient;status=HistoryOf",
    '{"is_negated": false, "is_family": false, "is_historical": true}',
    '{"Presence": {"value": "True", "confidence": 0.2}, "Subject": {"value": "Patient"}}',
    "{'Subject': {'value': 'Patient', 'confidence': 0.97}}",
    '[{"name": "negated", "value": false}]',
    "Presence=True,Subject=Patient,Time=Recent",
    *("polarity=1 uncertainty=0", "negation=affirmed", "not negated", "non-negated", ""),
]
SETTING_ASIDE = [
    *("Negation = true", "negated=yes", "subject=family_member", "Rule_out=true", "negated"),
    *("certainty=Negated", "certainty=Possible", "experiencer=Other", "polarity=-1"),
    *("status=FamilyHistoryOf", '{"is_hypothetical": true}', "polarity=1 uncertainty=1"),
    *("assertion: absent", "subject=mother", "Negation = false Conditional = true"),
    *("Presence=False,Subject=Patient", "Presence=Hypothetical", "certainty=very low"),
    '{"Presence": {"confidence": 0.97, "value": "False"}}',
    '{"Presence": {"value": "True"}, "Subject": {"value": "Family"}}',
    "{'Presence': {'value': 'False', 'confidence': 0.97}}",
    '[{"name": "negated", "value": true}]',
]


def test_the_modifiers_decide_where_term_exists_is_empty():
    assert [x for x in AFFIRMING + SETTING_ASIDE if term_counts("", "past", x)] == AFFIRMING
    assert not term_counts("", "hypothetical", "")


@pytest.mark.parametrize("modifiers", ["", "negated=true", "negated=false", "subject=family"])
def test_an_explicit_term_exists_wins(modifiers):
    assert all(term_counts(x, "", modifiers) for x in ("Y", "1", "1.0", "t", "True", " yes"))
    assert not any(term_counts(x, "", modifiers) for x in ("N", "0", "0.0", "f", "False", " no"))
