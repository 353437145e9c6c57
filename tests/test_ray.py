"""On a real Ray cluster of this machine alone."""

import ipaddress
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from unittest.mock import Mock

import huggingface_hub
import pandas as pd
import psutil
import pyarrow as pa
import pytest
import ray
from pyarrow import parquet
from ray._private import ray_constants

import likewise
from likewise.auto import labelling as auto
from likewise.distributed import stream
from likewise.distributed.cluster import connected, quiet_variables, spread
from likewise.errors import InputError, WorkError
from likewise.llms.protocol import Answer
from likewise.predictions import TOO_LONG
from likewise.remarks import Remark, remark
from likewise.tables.pieces import Pieces
from tests.conftest import ENCODER, LLM, TOPICS, NoisyLLM, accuracy, partly_labelled, topic_rows
from tests.real_servers import free_port, listening
from tests.scripted_server import ScriptedServer, knowing

ROWS = topic_rows(1500)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LIKEWISE_CACHE_DIR", str(tmp_path_factory.mktemp("workers")))
        with connected("local"):
            yield


@pytest.fixture
def table(tmp_path, monkeypatch):
    """As one file and as a folder, with most rows beyond the sample."""
    monkeypatch.setattr(auto, "SAMPLE_ROWS", 200)
    texts = [None if i % 97 == 5 else text for i, (text, _) in enumerate(ROWS)]
    labels = [label if 700 <= i < 735 else None for i, (_, label) in enumerate(ROWS)]
    whole = pa.table(
        {"id": range(len(ROWS)), "text": texts, "label": labels, "team": ["a", "a", "b"] * 500, "note": ["x"] * 1500}
    )
    parquet.write_table(whole, tmp_path / "whole.parquet")
    (tmp_path / "parts").mkdir()
    for start in range(0, len(ROWS), 500):
        part = whole.slice(start, 500)
        part = part if start == 500 else part.set_column(2, "label", pa.nulls(500))
        parquet.write_table(part, tmp_path / f"parts/{start:04}.parquet", row_group_size=170)
    (tmp_path / "parts/_SUCCESS").touch()
    return whole


def test_two_workers_agree_with_one_process_though_one_is_killed(cluster, table, tmp_path, run, monkeypatch):
    killed = []

    def with_a_kill(*arguments):
        for number, done in enumerate(spread(*arguments)):
            if not number:
                killed.append(psutil.Process(done.worker[1]))
                killed[0].kill()
            yield done

    monkeypatch.setattr(stream, "spread", with_a_kill)
    monkeypatch.setattr(stream, "CHUNK_ROWS", 40)
    (tmp_path / "more.csv").write_text(f"text,label\n{ROWS[1300][0]},money\n")
    options = ["--encoder", ENCODER, "--where", "team=a", "--examples", "more.csv"]
    run("label", "parts", "-o", "spread.parquet", "--ray", *options)
    run("label", "whole.parquet", "-o", "alone.parquet", *options)
    ours, alone = (parquet.read_table(tmp_path / name) for name in ("spread.parquet", "alone.parquet"))
    assert killed and not killed[0].is_running()
    assert ours.schema == alone.schema
    exact = ["id", "text", "label", "note_previous", "decided_by", "note"]
    assert ours.select(exact) == alone.select(exact)
    assert sum(a == b for a, b in zip(ours["predicted"], alone["predicted"], strict=True)) >= 0.995 * len(ROWS)
    assert ours["decided_by"][1300].as_py() == "given"


def test_workers_ask_the_llm_within_its_rows(cluster, table, tmp_path, monkeypatch):
    monkeypatch.setattr(auto, "SAMPLE_ROWS", 20)
    monkeypatch.setattr(auto, "FIRST_LLM_ROWS", 10)
    parquet.write_table(table.select(["text"]).slice(0, 80), tmp_path / "few.parquet")
    options = {"labels": ["food", "money", "pets"], "encoder": ENCODER, "llm": LLM, "llm_rows": 40}
    result = likewise.label(tmp_path / "few.parquet", output=tmp_path / "out.parquet", ray=True, **options)
    assert result.stats["decided_by"]["llm"] == 40
    assert sum(row["decided_by"] == "llm" for row in result.table) == result.stats["decided_by"]["llm"]
    assert result.stats["rows"] == len(result.predicted) == 80


def test_only_the_command_asks_a_server_and_its_answers_reach_the_output(cluster, table, tmp_path):
    with ScriptedServer(knowing(dict(ROWS))) as server:
        options = {"labels": list(TOPICS), "encoder": ENCODER, "llm": "m", "base_url": server.url, "llm_rows": 90}
        parquet.write_table(table.select(["text"]), tmp_path / "texts.parquet")
        result = likewise.label(tmp_path / "texts.parquet", output=tmp_path / "out.parquet", ray=True, **options)
    asked = [(row["predicted"], dict(ROWS)[row["text"]]) for row in result.table if row["decided_by"] == "llm"]
    assert len(asked) == 90 and all(ours == true for ours, true in asked)
    assert result.stats["llm"]["requests"] == len(server.bodies)


def test_workers_label_several_labels_a_row(cluster, table, tmp_path):
    options = {"multi": True, "probabilities": True, "prefix": "a_", "encoder": ENCODER}
    likewise.label(tmp_path / "whole.parquet", output=tmp_path / "out.parquet", ray=True, **options)
    rows = parquet.read_table(tmp_path / "out.parquet").to_pylist()
    right = [
        row["a_predicted"] == [true] and row[f"a_p_{true}"] > 0.4 for row, (_, true) in zip(rows, ROWS, strict=True)
    ]
    assert sum(right) > 0.8 * len(ROWS)


def test_workers_label_pairs(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(auto, "SAMPLE_ROWS", 2)
    monkeypatch.setattr(stream, "seats", lambda use_gpus: (1, {"num_cpus": 1}))
    hypotheses = {"entailment": "An animal runs.", "contradiction": "No animal is running."}
    rows = [
        {"premise": f"A {animal} runs in the park.", "hypothesis": hypothesis, "gold": label}
        for animal in ("dog", "horse", "fox")
        for label, hypothesis in hypotheses.items()
    ]
    parquet.write_table(pa.Table.from_pylist([*rows, rows[0] | {"hypothesis": None}]), tmp_path / "pairs.parquet")
    options = {"labels": [*hypotheses, "neutral"], "encoder": ENCODER}
    result = likewise.label(tmp_path / "pairs.parquet", output=tmp_path / "out.parquet", ray=True, **options)
    assert result.predicted == [*(row["gold"] for row in rows), None]


def test_a_workers_llm_failures_are_reported(cluster, tmp_path, monkeypatch):
    class FailsOnWorkers(NoisyLLM):
        home = os.getpid()

        def choose(self, choices):
            failed = [[Answer(failure=TOO_LONG)] * len(choice.rows) for choice in choices]
            return super().choose(choices) if os.getpid() == self.home else failed

    monkeypatch.setattr(auto, "SAMPLE_ROWS", 20)
    monkeypatch.setattr(auto, "FIRST_LLM_ROWS", 10)
    parquet.write_table(pa.table({"text": [text for text, _ in ROWS[:40]]}), tmp_path / "few.parquet")
    options = {"labels": ["food", "money"], "encoder": ENCODER, "llm": FailsOnWorkers(), "llm_rows": 40}
    result = likewise.label(tmp_path / "few.parquet", output=tmp_path / "out.parquet", ray=True, **options)
    failed = sum("LLM:" in (row["note"] or "") for row in result.table)
    assert failed == 20 and any(f"no answer for {failed} of the rows" in text for text in result.remarks)


def test_a_workers_remarks_and_errors_reach_the_user(cluster):
    def work(part):
        if part:
            raise WorkError("The GPU is full.")
        remark("The cache was damaged.")

    with pytest.warns(Remark, match="cache was damaged"):
        list(spread(work, [0], 1, {"num_cpus": 1}))
    with pytest.raises(WorkError, match="^A Ray worker failed: The GPU is full. Nothing was written.$"):
        list(spread(work, [1], 1, {"num_cpus": 1}))


def test_a_worker_that_always_dies_ends_the_job_with_a_message(cluster, monkeypatch):
    monkeypatch.setattr("likewise.distributed.cluster.ATTEMPTS", 1)
    with pytest.raises(WorkError, match="kept dying"):
        list(spread(lambda _: os._exit(1), [0], 1, {"num_cpus": 1}))


def family(pid):
    return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]


def addresses_of(processes):
    """Both ends of their sockets."""
    huggingface_hub.close_session()  # an earlier test's download leaves its connection open in this process
    addresses = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            addresses += [end.ip for one in process.net_connections() for end in (one.laddr, one.raddr) if end]
    return addresses


def is_loopback(address):
    return ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback


@pytest.fixture
def head():
    """`ray start --head`, as quiet as the local cluster. `ray stop` is not used, since it ends every cluster here."""
    port = free_port()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:  # a short path, for Ray's sockets
        command = [sys.executable, "-m", "ray.scripts.scripts", "start", "--head", "--block", f"--temp-dir={folder}"]
        command += ["--node-ip-address=127.0.0.1", f"--port={port}"]
        command += ["--dashboard-agent-listen-port=0", "--min-worker-port=0", "--max-worker-port=0", "--num-cpus=1"]
        command += ["--disable-usage-stats", "--include-dashboard=false", "--no-monitor"]
        with listening(command, port, **quiet_variables()) as process:
            while process.poll() is None and not Path(folder, "ray_current_cluster").exists():  # written once it is up
                time.sleep(0.1)
            yield f"127.0.0.1:{port}", process
            for started in family(process.pid):  # asked to end, the head would take half a minute
                with suppress(psutil.NoSuchProcess):
                    started.kill()


def test_the_command_joins_a_cluster_that_was_started_apart_and_leaves_it_running(head, tmp_path):
    address, process = head
    parquet.write_table(pa.Table.from_pylist(partly_labelled(ROWS[:100], 35)), tmp_path / "t.parquet")
    command = [sys.executable, "-m", "likewise", "label", "t.parquet", "-o", "out.parquet", "--encoder", ENCODER]
    # The command keeps to loopback by itself. This holds it there even if that should break.
    variables = {ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0"}
    variables["RAY_AUTH_TOKEN_PATH"] = str(Path(quiet_variables()["HOME"], ".ray", "auth_token"))
    addresses, names = set(), set()
    with subprocess.Popen([*command, "--ray", address], cwd=tmp_path, env=os.environ | variables) as job:
        while job.poll() is None:
            with suppress(psutil.NoSuchProcess):
                addresses.update(addresses_of(family(process.pid) + family(job.pid)))
                names.update(" ".join(one.cmdline()) for one in family(process.pid))
            time.sleep(0.3)
    assert job.returncode == 0 and process.poll() is None
    assert accuracy(parquet.read_table(tmp_path / "out.parquet")["predicted"].to_pylist(), ROWS[:100]) > 0.85
    assert any("_Worker" in name for name in names)
    assert addresses and all(map(is_loopback, addresses))


@pytest.mark.parametrize(("address", "held"), [("127.0.0.1:1", True), ("localhost:1", True), ("head:1", False)])
def test_a_loopback_address_is_joined_on_loopback_and_a_refusal_is_explained(address, held, monkeypatch):
    def refuse(*_, **__):
        raise ConnectionError(f"held: {not ray_constants.ENABLE_RAY_CLUSTER}")

    monkeypatch.setattr(ray_constants, "ENABLE_RAY_CLUSTER", True)
    monkeypatch.setattr(
        "likewise.distributed.cluster.ray", Mock(init=refuse, exceptions=ray.exceptions, is_initialized=bool)
    )
    with pytest.raises(InputError, match=f"Cannot join .* held: {held}. Give HOST:PORT"), connected(address):
        pass
    assert ray_constants.ENABLE_RAY_CLUSTER


def test_the_local_cluster_keeps_to_loopback_and_reports_no_usage(cluster):
    """By looking at its own processes, while a worker runs."""
    done = spread(lambda _: os.getpid(), [0], 1, {"num_cpus": 1})
    next(done)
    addresses = addresses_of(family(os.getpid()))
    assert not list(done)
    addresses += [node["NodeManagerAddress"] for node in ray.nodes()]
    assert len(addresses) > 5 and all(map(is_loopback, addresses))
    variables = next(child for child in psutil.Process().children() if child.name() == "gcs_server").environ()
    assert variables["RAY_USAGE_STATS_ENABLED"] == "0"
    assert Path(variables["HOME"], "ray_bootstrap_config.yaml").is_file()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["parts", "-o", "out.csv"], "ends in .parquet"),
        (["parts", "-o", "parts/out.parquet"], "part of the table"),
        (["parts", "-o", "out.parquet", "--method", "bids"], "only the method auto"),
        (["parts", "-o", "out.parquet", "--text", "body"], "no column 'body'"),
        (["parts", "-o", "out.parquet", "--labels", "food,money"], "in row 701 of parts"),
        (["parts", "-o", "out.parquet", "--where", "team=c"], "matches --where"),
        (["nothing", "-o", "out.parquet"], "no file nothing"),
    ],
)
def test_a_mistake_is_named_before_any_cluster_starts(table, run, arguments, message):
    assert message in run("label", "--ray", *arguments, status=2).output


def test_entities_in_a_partitioned_folder_of_which_a_part_is_left_out(cluster, tmp_path):
    for code in ("007", "120"):
        (tmp_path / f"zip=1/table/zip={code}").mkdir(parents=True)
        parquet.write_table(
            pa.table({"text": ["Ann Lee flew to Oslo."] * 8}), tmp_path / f"zip=1/table/zip={code}/a.parquet"
        )
    options = {"entities": True, "labels": ["person", "location"], "where": {"zip": "007"}}
    rows = likewise.label(tmp_path / "zip=1/table", output=tmp_path / "out.parquet", ray=True, **options).table
    assert [row["zip"] for row in rows] == ["007"] * 8 + ["120"] * 8
    assert [span["text"] for span in rows[7]["predicted"]] == ["Ann Lee", "Oslo"]
    assert rows[8]["predicted"] is None


def test_a_folders_name_is_no_column_of_a_file_in_it(tmp_path):
    (tmp_path / "team=a").mkdir()
    parquet.write_table(pa.table({"team": ["x", "y"]}), tmp_path / "team=a/t.parquet")
    assert Pieces(tmp_path / "team=a/t.parquet").take([0, 1], ["team"]).columns[0].values() == ["x", "y"]


def test_a_folders_ids_survive_and_its_readme_is_no_part_of_it(tmp_path):
    for start in (1000, 2000):
        frame = pd.DataFrame({"text": list("abc")}, pd.RangeIndex(start, start + 3, name="ticket"))
        frame.to_parquet(tmp_path / f"{start}.parquet", row_group_size=2)
    (tmp_path / "README.md").write_text("Tickets")
    assert Pieces(tmp_path).take([0, 2, 4], ["ticket"]).columns[0].values() == [1000, 1002, 2001]
