"""Every function that works on a finished run, called as the manual's table lists them."""

AFTER_ANY_RUN = """
import pandas as pd
import omop_pu

assert "environment" in omop_pu.__file__
truth = pd.read_csv("truth.csv", index_col="person_id").case
assert omop_pu.plan_review(run)["margin"].notna().any()
sheet = pd.read_csv(omop_pu.sample_review(run, 200))
found = omop_pu.estimate_review(run, sheet.assign(case=sheet.person_id.map(truth)))
assert found.prevalence.corrected.basis == "review" and found.tables() and found.figures()
assert omop_pu.review_status(run).answered == 200
asked = {"condition": "PTSD", "definition": "A clinician has diagnosed PTSD.", **source}
exported = pd.read_json(omop_pu.export_profiles(run, 250, **asked), lines=True, dtype=False)
assert omop_pu.preview_model_reading(run, 250, **asked).charts == len(exported) == 250
verdicts = exported[["person_id"]].assign(case=exported.person_id.astype(int).map(truth))
assert omop_pu.import_model_verdicts(run, verdicts, "a model").yes == verdicts.case.sum()
assert all(each.path.is_file() for each in omop_pu.find_cases(run))
assert len(omop_pu.regress(run, "case ~ age + sex").terms) == 2
assert omop_pu.write_imputations(run, "case ~ age + sex").is_file()
assert omop_pu.rebuild_report(run, 11).regressions
assert len(omop_pu.compare([run, "results"], "both").runs) == 2
"""
