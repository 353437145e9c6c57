import os
import stat

import pytest

import likewise
from likewise.runtime.cache import ANSWER, VECTOR, Cache, Cost, cache_path, key_of
from tests.conftest import DEMO, ENCODER, LLM


def test_a_second_run_computes_nothing_and_gives_the_same():
    first, second = (likewise.label(DEMO, encoder=ENCODER, llm=LLM) for _ in range(2))
    assert first.stats["llm"]["prompt_tokens"] > 0
    assert (second.stats["encoder"]["texts"], second.stats["llm"]["prompt_tokens"]) == (0, 0)
    assert first.table == second.table


def test_no_cache_leaves_nothing_on_disk(own_cache):
    assert likewise.label(DEMO, encoder=ENCODER, no_cache=True).table == likewise.label(DEMO, encoder=ENCODER).table
    cache_path().unlink()
    likewise.label(DEMO, encoder=ENCODER, no_cache=True)
    assert not list(own_cache.iterdir())


def test_only_its_owner_can_read_it():
    Cache().put(ANSWER, {b"key": b"value"}, Cost())
    assert stat.S_IMODE(cache_path().stat().st_mode) == 0o600
    assert stat.S_IMODE(cache_path().parent.stat().st_mode) == 0o700


@pytest.mark.parametrize("start", [0, 20_000, 70_000])
def test_damage_costs_only_time(start):
    expected = likewise.label(DEMO, encoder=ENCODER).table
    with cache_path().open("r+b") as file:
        file.seek(start)
        file.write(b"\xff" * 30_000)
    again = likewise.label(DEMO, encoder=ENCODER)
    assert again.table == expected
    assert again.stats["encoder"]["texts"] > 0


def test_a_folder_that_cannot_be_made_costs_only_time(monkeypatch):
    monkeypatch.setenv("LIKEWISE_CACHE_DIR", f"{os.devnull}/cache")
    assert all(likewise.label(DEMO, encoder=ENCODER).predicted)


def test_past_its_limit_old_vectors_go_before_answers(monkeypatch):
    monkeypatch.setenv("LIKEWISE_CACHE_MB", "1")
    cache = Cache()
    cache.put(ANSWER, {b"paid": b"for"}, Cost())
    for i in range(30):
        cache.put(VECTOR, {key_of(i, j): bytes(4000) for j in range(30)}, Cost())
    assert cache_path().stat().st_size < 1_200_000
    assert set(cache.get([b"paid", key_of(0, 0), key_of(29, 29)])) == {b"paid", key_of(29, 29)}


def test_the_command_clears_it(run):
    Cache().put(ANSWER, {b"key": b"value"}, Cost())
    assert "0.0 MB of" in run("cache", "clear").stdout
    assert Cache().get([b"key"]) == {}


def test_another_prompt_is_another_request_and_a_deleted_cache_is_rebuilt():
    def asked(instruction):
        options = {"labels": ["a", "b"], "method": "zero-shot", "llm": LLM, "instruction": instruction}
        return likewise.label(["one"], **options).stats["llm"]["requests"]

    assert [asked("Sort."), asked("Sort."), asked("Choose.")] == [1, 0, 1]
    cache_path().unlink()
    assert asked("Sort.") == 1
