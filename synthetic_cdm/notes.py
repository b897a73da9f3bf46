"""Short clinical notes, some of which mention PTSD, and what a text miner would find in them."""

import numpy as np
import pandas as pd

from synthetic_cdm.catalogue import PTSD_CONCEPT_ID
from synthetic_cdm.event_tables import EHR_RECORD
from synthetic_cdm.timeline import STUDY_END, STUDY_START

# Everyone with a visit in the study has a note at one, and at this share of the others.
FURTHER_NOTES = 0.04
# The shares of cases and of non-cases who have each kind of mention. The rest have none.
SHARES = {
    "affirmed": (0.85, 0.01),
    "negated": (0.02, 0.07),
    "hypothetical": (0.03, 0.03),
    "relative": (0.01, 0.03),
}
MENTIONS = {
    "affirmed": (
        "Assessment: {}, with nightmares and avoidance.",
        "Has had {} since a road accident, and still startles easily.",
        "Meets the criteria for {}. Flashbacks on most days.",
        "Ongoing {} after an assault. Trauma-focused therapy discussed.",
        "No chest pain, but {} remains troublesome at night.",
    ),
    "negated": (
        "No evidence of {}.",
        "Denies any history of {}.",
        "Screen was negative for {}.",
        "Does not meet the criteria for {}.",
    ),
    "hypothetical": (
        "If the poor sleep persists, assess for {}.",
        "Advised to return should signs of {} appear.",
        "Leaflet given on the risk of {} after an injury.",
    ),
    "relative": (
        "Father has {} from military service.",
        "Family history of {} in a sister.",
        "Cares for a partner who has {}.",
    ),
}
# term_exists and term_modifiers. By the CDM's rule, only the patient's own condition exists.
MINED = {
    "affirmed": ("Y", "negation=false;subject=patient;conditional=false"),
    "negated": ("N", "negation=true;subject=patient;conditional=false"),
    "hypothetical": ("N", "negation=false;subject=patient;conditional=true"),
    "relative": ("N", "negation=false;subject=family;conditional=false"),
}
SPELLINGS = (
    *("PTSD", "PTSD", "PTSD", "ptsd", "post-traumatic stress disorder"),
    *("Posttraumatic Stress Disorder", "post-traumatic\nstress disorder", "POST-TRAUMATIC STRESS"),
)
TITLES = ("Progress note", "Clinic note", "Nursing note", "Consultation")
OPENINGS = (
    *("Seen for a routine review.", "Attends to renew prescriptions.", "Came with a relative."),
    *("Follow-up of recent results.", "Reports feeling tired.", "Walk-in visit, new to me."),
)
FINDINGS = (
    *("Appetite and weight are steady.", "Sleep is broken at times.", "Examination is normal."),
    *("Some stress at work.", "Takes medicines as prescribed.", "Alert, and in no distress."),
)
PLANS = (
    *("Plan: review in three months.", "Plan: continue present care.", "Plan: blood tests."),
    *("Plan: advice on sleep and exercise.", "Plan: return as needed."),
)


def note_tables(
    visits: pd.DataFrame, truth: pd.DataFrame, rng: np.random.Generator
) -> dict[str, pd.DataFrame]:
    visits = visits[visits["visit_start_date"].between(str(STUDY_START), str(STUDY_END))]
    visits = visits.iloc[rng.permutation(len(visits))]
    visits = visits.assign(main=~visits["person_id"].duplicated())
    visits = visits[visits["main"] | (rng.random(len(visits)) < FURTHER_NOTES)].sort_index()
    size, days = len(visits), visits["visit_start_date"].to_numpy()
    own = truth.set_index("person_id").loc[visits["person_id"]]
    case = own["case"].to_numpy()
    # Where the truth goes by year, a note tells of its own.
    for year in range(STUDY_START.year, STUDY_END.year + 1):
        in_year = visits["visit_start_date"].dt.year == year
        case = np.where(in_year, own.get(f"case_{year}", case), case)
    if "onset" in own:
        case = own["onset"].to_numpy() <= days

    def draw(choices: tuple[str, ...], count: int = size) -> np.ndarray:
        return rng.choice(np.array(choices, dtype=object), count)

    limits = np.cumsum(list(SHARES.values()), axis=0).T[np.where(case, 0, 1)]
    kinds = np.array([*SHARES, ""])[(rng.random((size, 1)) >= limits).sum(axis=1)]
    at = np.flatnonzero((kinds != "") & visits["main"].to_numpy())
    terms, texts = draw(SPELLINGS, len(at)), draw(OPENINGS) + " " + draw(FINDINGS)
    sentences = [
        MENTIONS[kind][int(chance * len(MENTIONS[kind]))].format(term)
        for kind, term, chance in zip(kinds[at], terms, rng.random(len(at)), strict=True)
    ]
    texts[at] += " " + np.array(sentences, dtype=object)
    texts += "\n" + draw(PLANS)
    note = {
        "note_id": np.arange(1, size + 1),
        "person_id": visits["person_id"].to_numpy(),
        "note_date": days,
        "note_type_concept_id": EHR_RECORD,
        "note_title": draw(TITLES),
        "note_text": texts,
        "visit_occurrence_id": visits["visit_occurrence_id"].to_numpy(),
        **dict.fromkeys(("note_class_concept_id", "encoding_concept_id", "language_concept_id"), 0),
    }
    note_nlp = {
        "note_nlp_id": np.arange(1, len(at) + 1),
        "note_id": at + 1,
        "snippet": sentences,
        "offset": [str(text.index(term)) for text, term in zip(texts[at], terms, strict=True)],
        "lexical_variant": terms,
        "note_nlp_concept_id": PTSD_CONCEPT_ID,
        "nlp_system": "synthetic_cdm",
        "nlp_date": days[at],
        "term_exists": [MINED[kind][0] for kind in kinds[at]],
        "term_modifiers": [MINED[kind][1] for kind in kinds[at]],
    }
    return {"note": pd.DataFrame(note), "note_nlp": pd.DataFrame(note_nlp)}
