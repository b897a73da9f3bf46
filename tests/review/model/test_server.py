"""Where records go, and what a failing server costs."""

import json
import ssl
import time
from collections import Counter
from threading import Barrier

import pytest
import trustme

from omop_pu import InputError, SystemFailure, preview_model_reading, review_status, sample_review
from omop_pu.review.model.address import checked_address
from omop_pu.review.model.store import UNQUOTED
from tests.review.model.noted_table import NOTED, READER, TABLE, read, row_of, verdicts_in
from tests.support.in_process import command
from tests.support.model_server import Response, says, stand_in, verdict

pytestmark = pytest.mark.usefixtures("quick_reports")

KEY = "sk-planted-4471"
FAILURES = {
    "the model refused": lambda: says(None, refusal="I cannot."),
    "the reply was malformed": lambda: says("No, I think."),
    "the server's rate limit was reached": lambda: Response(429, "", [("Retry-After", "0")]),
    "the server answered with the status 500": lambda: Response(500, KEY),
    "the server answered with the status 400": lambda: Response(400, "Too long."),
    "the connection broke": lambda: None,
    "the server took too long": lambda: time.sleep(2.5),
}


def test_each_kind_of_failure_costs_one_retry_and_is_then_unread(folder):
    kinds = {}

    def behaviour(request):
        row = row_of(request)
        number = kinds.setdefault(row, len(kinds))
        is_retry = sum(row_of(each) == row for each in server.requests) > 1
        if number < len(FAILURES) or (number < 2 * len(FAILURES) - 3 and not is_retry):
            return list(FAILURES.values())[number % len(FAILURES)]()
        return READER(request)

    with stand_in(behaviour) as server:
        status = read(folder, server, timeout=2, requests=1)
        assert status.remarks == dict.fromkeys(FAILURES, 1) and status.unread == 7
        assert Counter(Counter(map(row_of, server.requests)).values()) == {2: 11, 1: 29}
        for row, each in verdicts_in(folder).items():
            assert each.said == ("unread" if kinds[row] < 7 else "yes" if NOTED[row] else "no")
        assert status.tokens == 33 * 107

        server.behaviour = READER
        server.requests.clear()
        assert read(folder, server).unread == 0 and len(server.requests) == 7


def test_a_server_that_knows_no_options_is_asked_without_them(folder):
    def plain(request):
        return READER(request) if request.body.keys() == {"model", "messages"} else Response(400)

    with stand_in(plain) as server:
        assert read(folder, server, requests=1).unread == 0
    assert len(server.requests) == 41


def test_a_yes_without_its_quotation_is_unsure(folder):
    with stand_in(lambda request: verdict("yes", "a made-up finding")) as server:
        status = read(folder, server)
    assert (status.yes, status.unsure, status.remarks) == (0, 40, {UNQUOTED: 40})
    assert {each.quotation for each in verdicts_in(folder).values()} == {"a made-up finding"}


def test_a_broken_server_stops_the_reading_which_then_resumes(folder):
    def breaks(request):
        return READER(request) if len(server.requests) <= 30 else Response(503)

    with stand_in(breaks) as server:
        with pytest.raises(SystemFailure, match=r"20 charts in a row .* status 503"):
            read(folder, server, 200, requests=1)
        status = review_status(folder).model
        assert (status.yes + status.no, status.unread, status.waiting) == (30, 0, 170)
        server.behaviour = READER
        server.requests.clear()
        assert read(folder, server, None).waiting == 0 and len(server.requests) == 170
    with pytest.raises(SystemFailure, match=r"Cannot reach 127\.0\.0\.1"):
        read(folder, server, 210)


def test_requests_run_together_while_the_folder_is_free_and_verdicts_are_stored(folder):
    together = Barrier(3, timeout=30)
    seen = {}

    def behaviour(request):
        if request in server.requests[:3]:
            together.wait()
        if request is server.requests[-1] and len(server.requests) == 60:
            seen["stored"] = len(verdicts_in(folder))
            seen["sheet"] = sample_review(folder, 20)
        return READER(request)

    with stand_in(behaviour) as server:
        read(folder, server, 60, requests=3)
    assert seen["stored"] >= 57 and seen["sheet"].is_file()


def test_no_id_is_sent_and_the_key_goes_nowhere_but_its_header(folder, monkeypatch):
    monkeypatch.setenv("OMOP_PU_MODEL_KEY", KEY)
    monkeypatch.setenv("OPENAI_API_KEY", "another")
    options = ["--model", "/home/ann/m.gguf", "--size", 30, "--condition", "gout"]
    with stand_in(lambda request: Response(401, f"Wrong key {KEY}")) as server:
        refused = command("review", "read", folder, "--url", server.url, *options)
        assert refused.returncode == 1 and "OMOP_PU_MODEL_KEY" in refused.stderr
        server.behaviour = lambda request: verdict("no", KEY)
        done = command("review", "read", folder, "--url", server.url + "/", *options)
    assert "Tokens used: 3,210." in done.stdout
    for request in server.requests:
        assert request.path == "/v1/chat/completions"
        assert request.headers["Authorization"] == f"Bearer {KEY}"
        row = TABLE.iloc[row_of(request)]
        assert not any(str(x) in json.dumps(request.body) for x in (row.id, row.MRN, "coded:"))
    assert KEY not in refused.stderr + done.stdout + done.stderr
    for path in filter(lambda each: each.is_file(), folder.rglob("*")):
        assert KEY.encode() not in path.read_bytes()
        assert "share" not in path.parts or b"/home/ann" not in path.read_bytes()


def test_records_go_to_no_proxy_and_follow_no_redirect(folder, monkeypatch):
    with stand_in(READER) as elsewhere:
        for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY", "OPENAI_BASE_URL"):
            monkeypatch.setenv(name, elsewhere.url.removesuffix("/v1"))
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        onward = Response(307, "", [("Location", f"{elsewhere.url}/chat/completions")])
        with stand_in(lambda request: onward) as server:
            with pytest.raises(SystemFailure, match="never sent there"):
                read(folder, server)
            server.behaviour = READER
            assert read(folder, server).waiting == 0
    assert not elsewhere.requests and "Authorization" not in server.requests[-1].headers


def test_a_certificate_must_be_trusted(folder, monkeypatch, tmp_path):
    authority = trustme.CA()
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    with stand_in(READER, tls) as server:
        with pytest.raises(SystemFailure, match="is not trusted"):
            read(folder, server)
        assert not server.requests
        authority.cert_pem.write_to_path(tmp_path / "authority.pem")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
        assert read(folder, server).waiting == 0


@pytest.mark.parametrize(
    ("url", "is_allowed", "cause"),
    [
        ("http://model.invalid/v1", True, "unencrypted"),
        ("http://localhost.invalid/v1", False, "unencrypted"),
        ("http://127.0.0.1.invalid/v1", False, "unencrypted"),
        ("https://model.invalid/v1", False, "--may-receive-patient-data"),
        ("http://127.0.0.1:80@model.invalid/v1", True, "a name or a password"),
        ("localhost:8080", False, "whole address"),
        ("http://localhost:99999/v1", False, "whole address"),
        ("", False, "whole address"),
    ],
)
def test_an_unsafe_address_is_refused(url, is_allowed, cause):
    with pytest.raises(InputError, match=cause):
        checked_address(url, is_allowed)


def test_a_safe_address_gets_the_endpoint_and_keeps_its_query():
    allowed = checked_address("https://model.invalid/v1?version=2", True)
    assert allowed == "https://model.invalid/v1/chat/completions?version=2"
    for host in ("localhost", "[::1]"):
        whole = f"http://{host}:8080/v1/chat/completions"
        assert checked_address(whole, False) == whole


def test_a_dry_run_shows_what_would_be_sent_and_changes_nothing(folder):
    with stand_in(READER) as server:
        options = ["--url", server.url, "--model", "m", "--size", 50]
        unnamed = command("review", "read", folder, *options)
        assert unnamed.returncode == 2 and "--condition" in unnamed.stderr
        options += ["--condition", "gout", "--definition", "Urate crystals."]
        shown = command("review", "read", folder, *options, "--dry-run").stdout
        assert not server.requests and not (folder / "private/review").exists()
        command("review", "read", folder, *options)
    assert "Case definition: Urate crystals." in shown and "Charts to read: 50." in shown
    sent = [[each["content"] for each in x.body["messages"]] for x in server.requests]
    assert sum(all(text in shown for text in messages) for messages in sent) == 1
    expected = int(shown.split("take about ")[1].split()[0].replace(",", ""))
    assert expected == pytest.approx(len("".join(map("".join, sent))) / 3 + 50 * 50, abs=1)


def test_a_server_that_was_never_reached_does_not_fix_the_size(folder):
    with stand_in(READER) as server:
        pass
    with pytest.raises(SystemFailure, match="Cannot reach"):
        read(folder, server, None)
    assert "review read" in review_status(folder).next_step
    with stand_in(READER) as server:
        assert read(folder, server, 50).waiting == 0
    with pytest.raises(InputError, match="changed: the model"):
        preview_model_reading(folder, 60, model="another")
