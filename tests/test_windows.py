"""What differs on Windows, imitated: its registry's MIME types, a code page that is not UTF-8, and its paths."""

import mimetypes
import os
import subprocess
import sys

import pytest

from likewise.errors import InputError
from likewise.review.server import make_app
from likewise.runtime.hub import find_model
from tests.conftest import ENCODER, partly_labelled, read_rows, topic_rows, write_rows

JOBS = """
from likewise.cli import main
import sys
for arguments in (
    ["label", "my table.csv", "-o", "out #1.csv", "--save", "my model", "--stats", "s.json", "--encoder", sys.argv[1]],
    ["predict", "my model", "my table.csv", "-o", "again.jsonl"],
    ["report", "out #1.csv", "-o", "report.html", "--encoder", sys.argv[1]],
):
    main(arguments, standalone_mode=False)
"""


@pytest.mark.parametrize(
    ("path", "kind"), [("/", "text/html"), ("/static/review.js", "text/javascript"), ("/static/review.css", "text/css")]
)
def test_the_pages_files_keep_their_types_whatever_the_registry_says(monkeypatch, path, kind):
    monkeypatch.setattr(mimetypes, "guess_type", lambda *_, **__: ("text/plain", None))
    with make_app(None, "secret").test_client().get(path) as response:
        assert (response.status_code, response.content_type) == (200, f"{kind}; charset=utf-8")


def test_no_file_is_read_or_written_in_the_machines_code_page(tmp_path):
    rows = [(f"{text} ☂", f"{label} 日本") for text, label in topic_rows(40, ["food", "money"])]
    write_rows(tmp_path / "my table.csv", partly_labelled(rows, 10))
    narrow = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": "cp1252"}
    command = [sys.executable, "-X", "warn_default_encoding", "-W", "always::EncodingWarning", "-c", JOBS, ENCODER]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | narrow, capture_output=True, encoding="cp1252")
    assert done.returncode == 0, done.stderr
    warned = [line for line in done.stderr.splitlines() if "EncodingWarning" in line]
    assert not [line for line in warned if f"{os.sep}likewise{os.sep}" in line]
    assert [(row["text"], row["predicted"]) for row in read_rows(tmp_path / "again.jsonl")][:10] == rows[:10]
    assert "food 日本" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_windows_path_that_holds_no_model_gets_a_message():
    with pytest.raises(InputError, match="not a folder here"):
        find_model(r"C:\models\my encoder")
