"""The presets' tests: their codes, units, possible ranges and rules of confirmation."""

from datetime import timedelta
from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from omop_pu.cdm.cohort import rules
from omop_pu.cdm.cohort.unit_spellings import unit_symbol
from omop_pu.core.errors import InputError
from omop_pu.report.reference_rule import describe_rule
from omop_pu.study.preset_additions import reference_question
from tests.cdm import definitions as d
from tests.cdm.test_laboratory_definitions import RESULTS, answers, applied, study
from tests.cdm.test_meanings import insert, measured, verdicts
from tests.support import small_cdm as c

KIDNEY = {"preset": "chronic_kidney_disease"}
DIABETES = {"preset": "type_2_diabetes"}
EGFR = ("62238-1", "mL/min/1.73m2")
HBA1C = ("4548-4", "%")
GLUCOSE = ("1558-6", "mg/dL")


def laboratory(folder, persons):
    """Each person is a list of results: a LOINC code, a unit, a day's number and a value."""
    db = c.write_sqlite(c.cdm(len(persons)), folder)
    rows = [
        insert(
            "measurement",
            person_id=person,
            concept=0,
            text=code,
            measurement_date=c.DAY + timedelta(day),
            value_as_number=value,
            unit_source_value=unit,
        )
        for person, results in enumerate(persons, start=1)
        for code, unit, day, value in results
    ]
    d.execute(db, *c.WITH_RESULTS, *rows)
    return db


def twice(code, unit, value):
    return [(code, unit, 0, value), (code, unit, 100, value)]


@pytest.mark.parametrize(
    ("preset", "code", "unit", "positive", "negative", "impossible"),
    [
        ("chronic_kidney_disease", "77147-7", "mL/min/1.73 m²", 25, 88, [0, -1, 999]),
        ("chronic_kidney_disease", "69405-9", "", 25, 99, [0, 999]),
        ("chronic_kidney_disease", "30000-4", "mcg/mg creat", 999, 0, [-1, 99999]),
        ("chronic_kidney_disease", "14585-4", "g/mol", 99, 1, [-9, 9999]),
        ("type_2_diabetes", "4549-2", "% of total Hgb", 7, 5, [0, 0.07, 53]),
        ("type_2_diabetes", "59261-8", "mmol/mol Hb", 99, 30, [0, 7, 999]),
        ("type_2_diabetes", "1554-5", "milligrams per deciliter", 777, 99, [0, 5.5, 999]),
        ("type_2_diabetes", "77145-1", "mmol/L", 8, 5, [0, 99]),
        ("hypertension", "8459-0", "mm Hg", 150, 99, [0, 12, 1200]),
        ("hypertension", "8453-3", "millimeters of mercury", 99, 60, [0, 800]),
        ("obesity", "89270-3", "kg/m^2", 77, 22, [0, 0.003, 99.9, 220137]),
        ("depression", "44261-6", "{score}", 27, 0, [-1, 28, 99]),
        ("ptsd", "101698-9", "", 77, 0, [-1, 81, 88]),
    ],
)
def test_a_result_counts_if_it_is_possible(
    tmp_path, preset, code, unit, positive, negative, impossible
):
    values = [*[positive] * 6, *[negative] * 6, *impossible]
    db = laboratory(tmp_path, [twice(code, unit, value) for value in values])
    shown, notices = answers(db, preset=preset)
    assert shown == "++++++------" + "." * len(impossible)
    reasons = notices["reference_unsettled"]["persons"]
    assert reasons == {"a number outside the possible range": len(impossible)}


def test_a_study_states_the_range_of_its_own_test(write):
    results = [{"value_as_number": value} for value in (0, 0.7, 20, 999, 1000)]
    results += [{"value_source_value": text} for text in ("<0.5", "<5", ">2000", ">40")]
    db = measured(write, results)
    assert verdicts(db, at_least=33, possible_range=[0.7, 999]) == ".--+..-.+"


def test_without_a_range_a_common_result_is_no_placeholder(write):
    db = measured(write, [{"value_as_number": value} for value in (40, 45, *[88] * 6, 999)])
    assert verdicts(db, below=60) == "++------."
    cells = c.cells(*c.extract(db))
    highest = [cells.get((person, c.SCORE * 1000 + 971)) for person in (2, 3, 9)]
    assert highest == [45, 88, None]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"at_least": 5, "possible_range": [9, 0]}, "lowest and then the highest"),
        ({"at_least": 5, "possible_range": 9}, "lowest and then the highest"),
        ({"at_least": 5, "possible_range": {"%": ["0", 9]}}, "lowest and then the highest"),
        ({"preset": "depression", "at_least": 30}, "outside the possible range of 0 to 27"),
        ({"value_concept_ids": [1], "possible_range": [0, 1]}, "results that are numbers"),
    ],
)
def test_a_faulty_range_is_explained(keys, words):
    with pytest.raises(InputError, match=words):
        study(concept_ids=[c.SCORE], **keys)


UNITS = [
    "%|percent|Per cent|%Hb|% of total Hgb|%{HbA1c}|% (NGSP)|percent hemoglobin A1c|PCT|% A1C",
    "mmol/mol|mmol/mol Hb|millimoles per mole|mmol/mol (IFCC)|MMOL/MOLHB",
    "mg/dL|MG/DL|milligrams per decilitre|mg/100 mL|mg%|mg/dL (calc)|mg per dl",
    "mg/g|mg/g{creat}|mg/gCr|mg/g of creatinine|mg alb/g creat|µg/mg|mcg/mg Cr|mg/gm|µG/MG",
    "mg/mmol|mg/mmol creat.|g/mol|milligram per millimole",
    "mL/min/{1.73_m2}|mL/min/1.73|ml/min/1,73 m²|mL/min per 1.73 sq m|mL/min/(173.10*-2.m2)"
    "|milliliter per minute per 1.73 square meter",
    "mm[Hg]|mmHg|mm Hg|millimeter mercury column|millimetres of mercury|Torr",
    "kg/m2|kg/m²|kg/m^2|kg/m**2|kg/sq m|kilograms per square metre|kg/(m^2)|kg.m-2",
    *("mmol/L", "mg/L", "g/dL", "mg/24h", "mL/min", "mL/s/1.73m2", "kPa", "kg", "percentile"),
    *("ng/mL FEU", "ng/mL DDU", "|N/A|no unit"),
]


def test_spellings_have_one_symbol_if_they_are_one_unit():
    symbols = [{unit_symbol(each) for each in unit.split("|")} for unit in UNITS]
    assert [each for each in symbols if len(each) > 1] == []
    assert len(set.union(*symbols)) == len(UNITS)


def test_two_different_tests_confirm_diabetes(tmp_path):
    persons = [
        [(*HBA1C, 0, 7), (*GLUCOSE, 0, 140)],
        [(*HBA1C, 0, 7), (*GLUCOSE, 9, 140)],
        [*twice(*HBA1C, 7), (*GLUCOSE, 0, 90)],
        [(*HBA1C, 0, 7), (*GLUCOSE, 0, 90)],
        [(*HBA1C, 0, 7), (*HBA1C, 0, 7.1)],
        [(*HBA1C, 0, 7), (*HBA1C, 9, 5)],
    ]
    db = laboratory(tmp_path, persons)
    assert answers(db, **DIABETES)[0] == "+++..-"
    assert answers(db, **DIABETES, confirmed_by="same_test")[0] == "..+..-"
    assert answers(db, **DIABETES, min_days_apart=5)[0] == ".++..-"


def test_a_normal_result_between_two_low_ones_is_no_kidney_disease(tmp_path):
    series = [
        {0: 50, 100: 50},
        {0: 50, 50: 70, 100: 50},
        {0: 50, 50: 70, 100: 50, 190: 50},
        {0: 50, 100: 50, 150: 70},
        {0: 50, 50: 0, 100: 50},
    ]
    persons = [[(*EGFR, day, value) for day, value in each.items()] for each in series]
    persons.append([*twice(*EGFR, 55), *twice(*EGFR, 64)])
    db = laboratory(tmp_path, persons)
    assert answers(db, **KIDNEY)[0] == "+-++++"
    with pytest.raises(InputError, match="Everybody"):
        answers(db, **KIDNEY, tests={"egfr": {"persistent": False}})


@settings(max_examples=150, derandomize=True)
@given(
    st.lists(st.tuples(RESULTS, RESULTS), min_size=1, max_size=6),
    st.integers(2, 3),
    st.sampled_from([None, 1, 3]),
    st.booleans(),
    st.booleans(),
)
def test_confirmation_against_plain_python(persons, needed, apart, persistent, pooled):
    def is_confirmed(tests):
        positives = {(day, n) for n, test in enumerate(tests) for day, x in test if x}
        negative_days = {day for test in tests for day, _ in test} - {x[0] for x in positives}
        for series in combinations(sorted(positives), needed):
            days = [day for day, _ in series]
            is_spaced = all(later - day >= (apart or 0) for day, later in pairwise(days))
            is_broken = any(days[0] < day < days[-1] for day in negative_days)
            if is_spaced and not (persistent and is_broken):
                return True
        return False

    found, left = applied(
        persons,
        min_results=needed,
        min_days_apart=apart,
        persistent=persistent,
        confirmed_by="any_test" if pooled else "same_test",
        missing_test="ignored",
    )
    expected = [
        any(is_confirmed([test]) for test in person) or (pooled and is_confirmed(person))
        for person in persons
    ]
    assert (found == 1).tolist() == expected
    assert not (left[rules.UNCONFIRMED] & np.array(expected)).any()


def test_the_methods_give_the_rules():
    kidney = describe_rule(study(**KIDNEY).reference)
    assert "90 days apart, and a result on every day of testing between them, were below" in kidney
    assert "outside 0 to 30000 mg/g or 0 to 3400 mg/mmol were discarded" in kidney
    assert "confirmed that of another" not in kidney
    diabetes = describe_rule(study(**DIABETES).reference)
    assert "one test also confirmed that of another, even on the same day" in diabetes


FIRST_RELEASED = {
    "chronic_kidney_disease": {
        "min_results": 2,
        "min_days_apart": 90,
        "tests": {
            "egfr": {
                "loinc": [
                    *("98979-8", "62238-1", "33914-3", "48642-3", "48643-1"),
                    *("88293-6", "88294-4", "50044-7", "70969-1", "50210-4"),
                ],
                "below": {"mL/min/{1.73_m2}": 60, "mL/min": 60},
            },
            "acr": {
                "loinc": ["9318-7", "14959-1", "32294-1"],
                "at_least": {"mg/g": 30, "ug/mg": 30, "mg/mmol": 3},
            },
        },
    },
    "type_2_diabetes": {
        "min_results": 2,
        "missing_test": "ignored",
        "tests": {
            "hba1c": {
                "loinc": ["4548-4", "17856-6", "59261-8"],
                "at_least": {"%": 6.5, "mmol/mol": 48},
            },
            "fasting_glucose": {
                "loinc": ["1558-6", "14771-0"],
                "at_least": {"mg/dL": 126, "mmol/L": 7},
            },
        },
    },
    "hypertension": {
        "min_results": 2,
        "tests": {
            "systolic": {"loinc": ["8480-6"], "at_least": {"mm[Hg]": 140}},
            "diastolic": {"loinc": ["8462-4"], "at_least": {"mm[Hg]": 90}},
        },
    },
    "obesity": {"loinc": ["39156-5"], "at_least": {"kg/m2": 30}},
    "depression": {
        "concept_ids": [3042932],
        "loinc": ["44261-6"],
        "at_least": 10,
        "result": "latest",
        "sensitivity": 0.85,
        "specificity": 0.85,
    },
    "ptsd": {"loinc": ["101698-9"], "at_least": 33, "result": "latest"},
}


@pytest.mark.parametrize("preset", FIRST_RELEASED)
def test_a_preset_asks_the_question_that_earlier_runs_stored(preset):
    stored = study(**FIRST_RELEASED[preset]).reference
    question = stored.model_dump(mode="json", exclude_defaults=True)
    assert reference_question(study(preset=preset).reference) == question
    assert reference_question(stored) == question


@pytest.mark.parametrize(
    "change",
    [
        {"persistent": False},
        {"confirmed_by": "any_test"},
        {"tests": {"egfr": {"possible_range": [5, 200]}}},
        {"tests": {"egfr": {"loinc": ["62238-1"]}}},
    ],
)
def test_a_studys_own_choice_is_another_question(change):
    plain = reference_question(study(**KIDNEY).reference)
    assert reference_question(study(**KIDNEY, **change).reference) != plain
