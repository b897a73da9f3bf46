import pytest

from omop_pu import InputError, parse_study

CLEAN = "age,sex,population\n0-39,female,1200\n40+,female,900\n0-39,male,1300\n40+,male,800\n"


def standard(tmp_path, text):
    (tmp_path / "standard.csv").write_text(text, encoding="utf-8")
    study = {
        "period": {"start": "2018-01-01", "end": "2019-12-31"},
        "condition": {"preset": "ptsd"},
        "strata": {"standard_population": "standard.csv"},
    }
    cells = parse_study(study, tmp_path).strata.standard_population
    return [(cell.sex, cell.from_age, cell.to_age, cell.weight) for cell in cells]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "Census\n\nAge;Male;Female\nunder 40;1 300;1 200\n40 and over;800;900\n\nTotal;2100;2100\n",
        'Sex,Age group,Population\nM,40+ years,800\nM,0 to 39,"1,300.0"\nF,≥40,900\nF,<40,1200\n',
    ],
)
def test_tables_as_people_save_them_give_the_same_cells(tmp_path, text):
    assert standard(tmp_path, text) == [
        ("female", 0, 39, 1200),
        ("female", 40, None, 900),
        ("male", 0, 39, 1300),
        ("male", 40, None, 800),
    ]


def test_a_standard_may_be_by_age_alone(tmp_path):
    cells = standard(tmp_path, "age,population\n0,0.25\n1-99,0.75\n")
    assert cells == [(None, 0, 0, 0.25), (None, 1, 99, 0.75)]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("0-39,male", "05-Sep,male", "turned a group into a date"),
        ("0-39,male", "0-40,male", "age 40 twice"),
        ("0-39,male", "0-30,male", "age 31 in no group"),
        ("40+,male", "40-80,male", "other ages for men"),
        ("0-39,male", "0-39,1", 'Write "female" or "male"'),
        ("1300", "-5", "0 or more"),
        ("1300", "", "0 or more"),
        ("population", "size", 'no column "population"'),
    ],
)
def test_a_faulty_table_is_refused_with_the_cause(tmp_path, old, new, cause):
    with pytest.raises(InputError, match=cause):
        standard(tmp_path, CLEAN.replace(old, new))


def named(standard):
    period = {"start": "2018-01-01", "end": "2018-12-31"}
    study = {"period": period, "condition": {"preset": "ptsd"}}
    return parse_study(
        study | {"strata": {"standard_population": standard}}
    ).strata.standard_population


def test_the_ready_made_standards_agree_with_their_published_totals():
    us, who, europe = (
        [cell.weight for cell in named(x)] for x in ("US 2000", "who", "european_2013")
    )
    # The source's own table has groups of ten years from age 5, and 85 and over.
    tens = [145_565, 138_646, 135_573, 162_613, 134_834, 87_247, 66_037, 44_842]
    assert [a + b for a, b in zip(us[1:17:2], us[2:17:2], strict=True)] == pytest.approx(
        tens, abs=1
    )
    assert (us[0], us[-1], sum(us)) == (13_818 + 55_317, 15_508, 1_000_000)
    assert (sum(who), sum(europe)) == (100_035, 100_000)
    with pytest.raises(InputError, match='Did you mean "us_2000"'):
        named("us_200")
