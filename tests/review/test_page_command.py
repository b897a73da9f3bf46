"""`omop-pu review serve` on a run folder."""

import signal
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import numpy as np
import pandas as pd
import pytest

from omop_pu import InputError, Scores, preset_study, sample_review
from omop_pu.workflows.serve_review import serve_review
from tests.review.page_server import started
from tests.support.analysis import from_scores


def test_the_page_needs_a_sample_leaves_the_folder_free_and_ends_quietly(tmp_path):
    k = np.arange(2000)
    persons = pd.DataFrame({"person_id": k, "coded": k % 20 == 0, "sex": "female", "age": 40})
    persons["case"] = k % 10 == 0
    scores = Scores(np.random.default_rng(0).normal(2.5 * persons["case"] - 4), k % 20 == 0)
    analysed = from_scores(persons, scores, study=preset_study("ptsd", "2018-01-01", "2019-12-31"))
    folder = analysed.save(tmp_path / "out", {"database": "none"}).folder
    with pytest.raises(InputError, match="has no review sample"):
        serve_review(folder, port=0)
    first = pd.read_csv(sample_review(folder, 20))["person_id"][0]
    command = ("omop_pu", "review", "serve", folder, "--port", 0, "--reviewer", "reviewer1")
    with started(*command) as (server, address):
        sample_review(folder, 20)
        page = build_opener(HTTPCookieProcessor(), ProxyHandler({})).open(address).read().decode()
        for words in (f"Person {first}", "PTSD", "40 charts in all", "No profile is stored"):
            assert words in page
        server.send_signal(signal.SIGINT)
        messages = server.communicate()[1]
    assert server.returncode == 0
    assert "20 charts have no profile" in messages
    assert messages.endswith(f"omop-pu review estimate {folder}\n")
