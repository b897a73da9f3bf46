import pytest
from hypothesis import given, settings, strategies as st

from omop_pu.cdm.notes.plain_text import plain_text

MARKUP = st.sampled_from(
    [
        *("{\\rtf1", "{", "}", "\\par ", "\\uc", "\\u-10179?", "\\u9999999?", "\\'e9", "\\bin"),
        *("\\pict", "<p>", "<pre>", "</pre>", "<td>", "<table>", "<frameset>", "<!--", "&#xD800;"),
        *("<input type=checkbox>", "\\n", "\n", "word", "\x00"),
    ]
)


@pytest.mark.parametrize(
    "stored",
    [
        "Seen today.\nCafé <5 mg",
        "Seen today.\r\r\nCafé <5 mg".encode(),
        r"Seen today.\r\nCafé <5 mg",
        r"Seen today.\.br\Café <5 mg",
        "Seen today._x000D_\nCafé <5 mg",
        "Seen today.     Café <5 mg",
        "Seen <b>today</b>.&#13;&#10;Caf&eacute; <5&nbsp;mg",
        "Seen today.<BR/>Café <5 mg",
        "<html><head><title>A</title></head><p>Seen\n today.<p>Café &lt;5 mg<script>x</script>",
        "<pre>Seen today.\r\nCafé &lt;5 mg</pre>",
        '<div style="white-space: pre-wrap">Seen today.\nCafé &lt;5 mg</div>',
        r"{\rtf1\ansi{\fonttbl{\f0 Arial;}}Seen {\b today}.\par Caf\'e9 <5\~mg\par}",
        r'{\rtf1 Seen {\field{\*\fldinst{HYPERLINK "x"}}{\fldrslt today}}.\line Caf\u233? <5 mg}',
        r"{\rtf1 Seen \strike nev\'e9r \strike0 today.{\v hint}\par\v x\plain Caf\'e9 <5 mg}",
        '<p>Seen <s>never <del>x</del></s>today.<p style="DISPLAY: none">hint<p>Café &lt;5 mg',
        "MSH|^~\\&|A\rOBX|1|TX|N||Seen today.||F\rOBX|2|TX|N||Café <5 mg||F",
        "MSH|^~\\&|A\rPID|1||12345\rOBX|1|TX|N||Seen today.||F\rNTE|1|L|Café <5 mg",
        "OBX|1|TX|N||Seen today.\nCafé <5 mg",
        "Seen <del>never </del>today.\nCafé <5 mg",
    ],
)
def test_each_way_to_store_a_note_gives_the_same_text(stored):
    assert plain_text(stored) == "Seen today.\nCafé <5 mg"


@pytest.mark.parametrize(
    "text",
    ["BP <140, p <a 0.05 & HR >60", "See C:\\notes\nA    B", "Sent to <dr.who@example.org>", ""],
)
def test_plain_text_stays_as_it_is(text):
    assert plain_text(text) == text


def test_a_table_keeps_its_rows():
    rows = "<tr><td><p>Gout</p><td><p>No</p><tr><td>PTSD<td><input type=checkbox checked>"
    assert plain_text(f"<table>{rows}</table>") == "Gout | No\nPTSD | [x]"


def test_tags_that_are_never_closed_lose_no_text():
    assert plain_text("<font>line<br>" * 3000 + "end").splitlines() == ["line"] * 3000 + ["end"]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.sampled_from(["", "{\\rtf1 ", "<p>"]), st.lists(MARKUP, max_size=12))
def test_damaged_markup_gives_text_that_can_be_stored(opening, pieces):
    text = plain_text(opening + "kept " + "".join(pieces))
    assert b"kept" in text.encode()


def test_a_pasted_hl7_segment_leaves_the_note_whole():
    note = "Assessment: PTSD confirmed.\nOBX|1|NM|Hb||13.2|g/dL\nPlan: prazosin"
    assert plain_text(note) == note
