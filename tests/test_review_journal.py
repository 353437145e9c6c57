"""The review's journal and server, without a browser."""

import shutil

import pytest

import likewise
from likewise.job.prepare import read_job
from likewise.options import Options
from likewise.review.journal import Event, Journal, journal_path
from likewise.review.server import make_app, open_server
from tests.browsing import session_of
from tests.conftest import DEMO, read_rows, write_rows
from tests.test_released import STORED


def test_another_site_can_neither_read_nor_write(tmp_path):
    session = session_of(shutil.copy(DEMO, tmp_path / "t.csv"))
    client, rows = make_app(session, "secret").test_client(), [{"key": session.card("label")["rows"][0]["key"]}]
    body, token = {"tab": "a", "id": "1", "rows": rows}, {"X-Likewise-Token": "secret"}
    assert client.post("/api/decide", json=body).status_code == 403
    assert client.post("/api/show", json=body, headers={"X-Likewise-Token": "guess"}).status_code == 403
    assert client.post("/api/decide", json=body, headers=token | {"Host": "rebound.example"}).status_code == 400
    assert "Access-Control-Allow-Origin" not in client.options("/api/show").headers
    assert "frame-ancestors 'none'" in client.get("/").headers["Content-Security-Policy"]
    assert not session.journal.path.exists()
    assert client.post("/api/decide", json=body, headers=token).status_code == 200
    server, _ = open_server(session, 0)
    assert server.socket.getsockname()[0] == "127.0.0.1"
    server.server_close()


def test_a_format_1_journal_opens_after_a_crash_in_mid_line(tmp_path):
    path = tmp_path / "journal.jsonl"
    steps = [
        '{"key": "k1", "mode": "label", "text": "a", "label": "x"}',
        '{"key": "k2", "mode": "audit", "text": "b"}',
        '{"undo": true}',
    ]
    path.write_text("\n".join(['{"likewise_review": 1, "kind": "classes"}', *steps, '{"key": "k3", "mo']))
    journal = Journal(path).open("classes", "tone")
    journal.add(Event("1", "tab", rows=[{"key": "k4", "text": "d"}]))
    journal.close()
    again = Journal(path).read()
    assert [event.rows[0]["key"] for event in again.events.values()] == ["k1", "k4"] and again.column == "tone"
    with pytest.raises(likewise.InputError, match="another kind"):
        Journal(path).open("entities", "tone")


def test_a_format_1_journal_goes_to_the_column_that_it_fits(tmp_path):
    table, old = tmp_path / "t.csv", tmp_path / "t.csv.review.jsonl"
    shutil.copy(STORED / "table.csv.review.jsonl", old)
    rows = read_rows(STORED / "table.csv")
    write_rows(table, [{"text": row["text"], "topic": row["label"], "tone": row["label"] and "calm"} for row in rows])

    def path(column):
        return journal_path(table, read_job(table, Options(label=column), need_labels=False))

    assert path("topic") == old and path("tone").name == "t.csv.tone.review.jsonl"
    journal = Journal(old).open("classes", "topic")
    journal.add(Event("1", "tab", edit={"name": "x"}))
    journal.close()
    assert path("topic") == old and path("a/b").name == "t.csv.a%2Fb.review.jsonl"
