"""Checks where a language model's server is, and whether it may be sent patients' records."""

import os
import re
from ipaddress import ip_address

import httpx2

from omop_pu.core.errors import InputError

KEY_VARIABLE = "OMOP_PU_MODEL_KEY"
ENDPOINT = "/chat/completions"
LAST_PORT = 65_535


def checked_address(url: str, may_receive_patient_data: bool) -> httpx2.URL:
    """Give the address to which charts are posted. No message repeats `url` in full."""
    try:
        address = httpx2.URL(url.strip())
    except httpx2.InvalidURL:
        address = httpx2.URL()
    has_port = address.port is None or 0 < address.port <= LAST_PORT
    if not (address.scheme in ("http", "https") and address.host and has_port):
        raise InputError("Give the server's whole address, such as http://127.0.0.1:8080/v1.")
    if address.userinfo:
        raise InputError(
            f"The address holds a name or a password. Take it out, and put a key in {KEY_VARIABLE}."
        )
    if not _is_this_machine(address.host):
        _refuse_unless_allowed(address, may_receive_patient_data)
    path = address.path.rstrip("/").removesuffix(ENDPOINT)
    return address.copy_with(path=path + ENDPOINT, fragment=None)


def _is_this_machine(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _refuse_unless_allowed(address: httpx2.URL, may_receive_patient_data: bool) -> None:
    if address.scheme != "https":
        raise InputError(
            f"{address.host} is another machine, and http would send it patients' records "
            "unencrypted. Give its https address, and --may-receive-patient-data."
        )
    if not may_receive_patient_data:
        raise InputError(
            f"{address.host} is another machine, and would be sent patients' records with their "
            "notes. If your site allows that, say so with --may-receive-patient-data."
        )


def key_header() -> dict[str, str]:
    """Give the header that carries the server's key, if the environment has one."""
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not key:
        return {}
    if not re.fullmatch(r"[!-~]+", key):
        raise InputError(f"{KEY_VARIABLE} holds a space or an unusual character. Set it again.")
    return {"Authorization": f"Bearer {key}"}
