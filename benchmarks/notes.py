"""How well mentions in notes are read, and how fast and in how much memory they are found."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from benchmarks.pages import benchmark_parser, markdown_table, publish
from omop_pu.cdm.notes.mentions import MentionReader
from omop_pu.cdm.notes.plain_text import plain_text

DATA = Path(os.environ.get("OMOP_PU_DATA", Path(__file__).parents[2] / "shared" / "data"))
PERSONS, NOTE_CHARACTERS, ONE_IN = 100_000, 2_000, 50
STUDY = """
period = { start = 2018-01-01, end = 2019-12-31 }
condition.preset = "ptsd"
signals.noted.note_terms = true
"""
# Each note differs by its digests. Half of the mentions are denied, and no person has two.
CDM = f"""
SET enable_progress_bar = false;
CREATE TABLE person AS SELECT range AS person_id, 1970 AS year_of_birth, 8507 AS gender_concept_id
FROM range({PERSONS});
CREATE TABLE observation_period AS SELECT person_id,
  DATE '2017-01-01' AS observation_period_start_date,
  DATE '2020-12-31' AS observation_period_end_date FROM person;
CREATE TABLE condition_occurrence AS SELECT person_id, 436676 AS condition_concept_id,
  DATE '2018-06-01' AS condition_start_date FROM person WHERE person_id % 25 = 0;
CREATE TABLE note AS SELECT range // {ONE_IN} AS person_id, DATE '2018-06-01' AS note_date,
  LEFT(REPEAT('Seen for review, and sleeps well. Sample ' || MD5(range::TEXT) || E'.\\n', 30),
    {NOTE_CHARACTERS})
  || CASE range % {2 * ONE_IN} WHEN 0 THEN '. Case ' || range || ' has PTSD.'
    WHEN {ONE_IN} THEN '. Case ' || range || ' denies post-traumatic stress.' ELSE '' END
  AS note_text
FROM range(:notes)
"""


def flagged_sentences(path: Path) -> pd.DataFrame:
    """For each kind of labelled sentence, their number and the share that is flagged."""
    rows = pd.read_csv(path)
    kinds = pd.Series("The patient's own, affirmed", rows.index)
    kinds[~rows["temporality"].isin(["Recent", "Historical"])] = "Hypothetical"
    kinds[rows["experiencer"] != "Patient"] = "Somebody else's"
    kinds[rows["negation"] == "Negated"] = "Negated"
    flags = [MentionReader([x.concept]).affirms(plain_text(x.sentence)) for x in rows.itertuples()]
    return pd.Series(flags).groupby(kinds).agg(["size", "mean"]).sort_values("size")[::-1]


def timed_count(notes: int) -> list[str]:
    """Runs `omop-pu count` in a process of its own, for its peak memory."""
    with tempfile.TemporaryDirectory() as folder:
        database, study = Path(folder, "cdm.duckdb"), Path(folder, "study.toml")
        study.write_text(STUDY)
        # Apart too, since a child's peak starts from its parent's.
        write = "import duckdb, sys; duckdb.connect(sys.argv[1]).execute(sys.argv[2]).close()"
        script = CDM.replace(":notes", str(notes))
        subprocess.run([sys.executable, "-c", write, database, script], check=True)
        command = [sys.executable, "-m", "omop_pu", "count", study, "--db", database, "--json"]
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:  # type: ignore[arg-type]
            assert process.stdout
            found = json.load(process.stdout)["signals"]["noted"]["persons"]
            peak = os.wait4(process.pid, 0)[2].ru_maxrss / 1024
        return [f"{notes:,}", f"{found:,}", f"{time.perf_counter() - start:.0f}", f"{peak:,.0f}"]


def main() -> None:
    parser = benchmark_parser(__doc__)
    parser.add_argument("--notes", type=int, nargs="*", default=[250_000, 1_000_000])
    options = parser.parse_args()
    speed = [timed_count(notes) for notes in options.notes]
    shares = flagged_sentences(DATA / "notes" / "negation.csv")
    rows = [(kind, size, f"{share:.1%}") for kind, size, share in shares.itertuples()]
    tables = {
        "note_accuracy": markdown_table(["Finding", "Sentences", "Flagged"], rows),
        "note_speed": markdown_table(["Notes", "Persons flagged", "Seconds", "Peak MB"], speed),
    }
    publish("notes", tables, options.update_docs)


if __name__ == "__main__":
    main()
