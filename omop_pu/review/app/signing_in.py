"""Tells the reviewers apart. Each has a name and a passphrase, and opens only their own charts."""

import secrets
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from flask import Blueprint, Flask, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from werkzeug.security import check_password_hash, generate_password_hash

from omop_pu.core.errors import InputError
from omop_pu.review.app.desk import Desk
from omop_pu.review.app.ledger import ledger, setting
from omop_pu.review.queue import digest
from omop_pu.review.reviewers import LONGEST_NAME, checked_name
from omop_pu.tables.table import plain

SHORTEST_PASSPHRASE = 4
ALIKE = 0.6
"""A new name that is so like a known one may be a slip."""


class Account(NamedTuple):
    name: str
    """As it is shown."""
    passphrase_hash: str


def accounts(home: Path) -> dict[str, Account]:
    """Give those who have signed up, by their plain names. A reset passphrase has no hash."""
    with ledger(home) as connection:
        rows = connection.execute("SELECT * FROM reviewers")
        return {reviewer: Account(*account) for reviewer, *account in rows}


def known_names(desk: Desk) -> dict[str, str]:
    """Give everybody who was named at a draw, has answered or has signed up."""
    signed_up = {reviewer: each.name for reviewer, each in accounts(desk.home).items()}
    return dict(sorted((desk.queue().team | signed_up).items()))


def reset_passphrase(home: Path, reviewer: str) -> None:
    """Sign a reviewer out everywhere, and let them choose a new passphrase."""
    with ledger(home) as connection:
        statement = "UPDATE reviewers SET passphrase_hash = '' WHERE reviewer = ?"
        connection.execute(statement, (reviewer,))


def signed_in(home: Path) -> str | None:
    """Give the name of the reviewer whose browser is asking, as it is shown."""
    account = accounts(home).get(session.get("reviewer", ""))
    if account and session.get("proof") == digest(account.passphrase_hash):
        return account.name
    return None


def keep_sessions(app: Flask, home: Path) -> None:
    """Sign sessions with the folder's own key, so that they outlive a restart of the server."""
    secret = setting(home, "session key", secrets.token_hex(32))
    app.secret_key = secret
    # Browsers share cookies between ports, so each review needs a name of its own.
    app.config["SESSION_COOKIE_NAME"] = f"omop_pu_{digest(secret)[:8]}"
    app.config["SESSION_COOKIE_SAMESITE"] = "Lax"


def signing_in(desk: Desk) -> Blueprint:
    pages = Blueprint("signing_in", __name__)

    @pages.get("/who")
    def who() -> str:
        return render_template("who.html", names=known_names(desk), longest_name=LONGEST_NAME)

    @pages.route("/sign-in", methods=["GET", "POST"])
    def sign_in() -> ResponseReturnValue:
        known = known_names(desk)
        name = checked_name(request.values.get("name", ""))
        name = known.get(plain(name), name)
        problem = ""
        if request.method == "POST":
            try:
                _admit(desk.home, name, request.form)
                return redirect(url_for("reading.start"))
            except InputError as error:
                problem = str(error)
        account = accounts(desk.home).get(plain(name))
        alike = [] if plain(name) in known else get_close_matches(plain(name), known, cutoff=ALIKE)
        page = render_template(
            "sign_in.html",
            name=name,
            is_new=not (account and account.passphrase_hash),
            alike=[known[each] for each in alike],
            problem=problem,
            shortest=SHORTEST_PASSPHRASE,
        )
        return page, 400 if problem else 200

    @pages.post("/sign-out")
    def sign_out() -> ResponseReturnValue:
        session.clear()
        return redirect(url_for("reading.start"))

    return pages


def _admit(home: Path, name: str, form: Mapping[str, str]) -> None:
    """Start a session. The first passphrase that is given for a name becomes its own."""
    passphrase = form.get("passphrase", "")
    reviewer = plain(name)
    with ledger(home) as connection:
        statement = "SELECT passphrase_hash FROM reviewers WHERE reviewer = ?"
        (stored,) = connection.execute(statement, (reviewer,)).fetchone() or ("",)
        if not stored:
            if len(passphrase) < SHORTEST_PASSPHRASE:
                raise InputError(f"Choose at least {SHORTEST_PASSPHRASE} characters.")
            stored = generate_password_hash(passphrase)
            connection.execute("REPLACE INTO reviewers VALUES (?, ?, ?)", (reviewer, name, stored))
        elif not check_password_hash(stored, passphrase):
            raise InputError(
                f"That is not the passphrase of {name}. If you have forgotten it, ask the study's "
                "lead to reset it."
            )
    session["reviewer"] = reviewer
    session["proof"] = digest(stored)
