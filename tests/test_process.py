"""What only a process of its own can show."""

import os
import resource
import subprocess
import sys
import zipfile

import pytest

from likewise.tables import limits
from tests.conftest import DEMO


def likewise(folder, *arguments, memory=None, **env):
    cap = memory and (lambda: resource.setrlimit(resource.RLIMIT_DATA, (memory, memory)))
    command = [sys.executable, "-m", "likewise", *arguments]
    return subprocess.run(command, cwd=folder, env=os.environ | env, preexec_fn=cap, capture_output=True, text=True)


def workbook_bomb(path):
    archive = zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
    with archive, archive.open("xl/sharedStrings.xml", "w", force_zip64=True) as part:
        for _ in range(limits.WORKBOOK_BYTES // 10**7 + 1):
            part.write(bytes(10**7))


@pytest.mark.parametrize(
    ("name", "write", "limit"),
    [
        ("t.csv", lambda path: path.write_text('text\n"' + "x" * 50_000_000), "cell length"),
        ("t.json", lambda path: path.write_text("[" * 10_000_000), "nesting"),
        ("t.csv", lambda path: path.write_text("text" + ",x" * 100_000 + "\n"), "columns"),
        ("t.xlsx", workbook_bomb, "workbook size"),
    ],
    ids=["cell", "nesting", "columns", "workbook"],
)
def test_past_a_limit_it_refuses_within_a_cap_on_memory(tmp_path, name, write, limit):
    write(tmp_path / name)
    done = likewise(tmp_path, "label", name, "-o", "out.csv", memory=1_000_000_000)
    assert done.returncode == 2 and f"limit on {limit}" in done.stderr


def test_offline_without_the_model_it_says_which_it_needs(tmp_path):
    done = likewise(tmp_path, "label", DEMO, "-o", "out.csv", HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(tmp_path / "none"))
    assert done.returncode == 2 and "sentence-transformers/all-mpnet-base-v2" in done.stderr


def test_version_and_shell_completion(tmp_path):
    assert likewise(tmp_path, "--version").stdout.startswith("likewise 0.")
    words = {"_LIKEWISE_COMPLETE": "bash_complete", "COMP_WORDS": "likewise la", "COMP_CWORD": "1"}
    assert likewise(tmp_path, **words).stdout == "plain,label\n"
