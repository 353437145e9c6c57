import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from likewise.encoders import embedders
from likewise.encoders.encoder import Encoder
from likewise.errors import InputError, WorkError
from likewise.llms.local.llm import LocalLLM
from likewise.llms.local.packed import PackedRunner
from likewise.llms.protocol import Choice
from likewise.remarks import Remark
from likewise.runtime.cache import Cache
from likewise.runtime.hardware import Hardware, find_hardware, within_memory
from likewise.runtime.hub import find_model
from likewise.runtime.linear import Linear
from tests.conftest import ENCODER, LLM, topic_rows

ROOT = Path(__file__).parents[1]
EXACT = Hardware(torch.device("cpu"), torch.float32)
TEXTS = [text * (1 + i % 9) for i, (text, _) in enumerate(topic_rows(2000))]
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
needs_int8 = pytest.mark.skipif(not find_hardware("cpu").weight_bits, reason="no AVX2")


def vectors(hardware, texts):
    return Encoder(find_model(ENCODER), hardware, Cache(False)).encode(texts).vectors


@given(st.lists(st.integers(1, 9), max_size=60), st.integers(12, 80), st.booleans())
def test_running_out_of_memory_loses_and_repeats_nothing(sizes, memory, by_size):
    def work(batch):
        if sum(sizes[i] for i in batch) > memory:
            raise torch.OutOfMemoryError
        return batch

    done = [i for _, batch in replace(EXACT).in_batches(sizes, 64, work, by_size=by_size) for i in batch]
    assert sorted(done) == list(range(len(sizes)))


@pytest.mark.parametrize("error", [torch.OutOfMemoryError(), RuntimeError("MPS backend out of memory (MPS allocated")])
def test_a_row_that_never_fits_is_an_error_with_a_way_out(error):
    def work(batch):
        raise error

    with pytest.raises(WorkError, match="--device cpu"):
        list(replace(EXACT).in_batches([1, 2], 64, work))
    with pytest.raises(WorkError, match="--device cpu"), within_memory():
        work([])


@pytest.mark.skipif(torch.backends.mps.is_available(), reason="it stands in for Apple's GPU")
def test_apples_gpu_is_chosen_where_it_works(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    with pytest.warns(Remark, match="'mps'.*Going on with the CPU"):
        assert find_hardware().on_cpu
    with pytest.raises(InputError, match="--device cpu"):
        find_hardware("mps")
    monkeypatch.setattr(torch, "ones", lambda *_, **__: torch.zeros(1))
    assert find_hardware() == Hardware(torch.device("mps"), torch.float32)


def test_cudnns_attention_is_off_during_our_batches_alone():
    batches = Hardware(torch.device("cuda"), torch.bfloat16).in_batches(
        [1], 8, lambda _: torch.backends.cuda.cudnn_sdp_enabled()
    )
    assert [(ours, torch.backends.cuda.cudnn_sdp_enabled()) for _, ours in batches] == [(False, True)]


@pytest.mark.parametrize(
    ("library", "name"),
    [
        ("mkldnn", "_linear_pointwise"),
        ("mkldnn", "_reorder_linear_weight"),
        ("onednn", "qlinear_prepack"),
        ("onednn", "qlinear_pointwise"),
    ],
)
@pytest.mark.parametrize("changed", [None, lambda first, *_: torch.zeros(first.shape)], ids=["gone", "wrong"])
def test_plain_torch_takes_over_from_a_private_operator(monkeypatch, library, name, changed):
    files, pieces = find_model(ENCODER), [[2000, 3000, 4000]]
    expected = embedders.load_embedder(files, EXACT).embed(pieces)
    monkeypatch.setattr(getattr(torch.ops, library), name, changed, raising=False)
    found = embedders.load_embedder(files, replace(EXACT, weight_bits=8 * (library == "onednn"))).embed(pieces)
    assert found == pytest.approx(expected, abs=1e-3)


def test_plain_torch_takes_over_in_the_midst_of_a_job(monkeypatch):
    x, weight = torch.randn(2, 70, 96, generator=torch.Generator().manual_seed(0))
    layer = Linear(weight, None)
    monkeypatch.setattr(torch.ops.mkldnn, "_linear_pointwise", None, raising=False)
    assert torch.allclose(layer(x), x @ weight.T, atol=1e-4)


@needs_int8
@pytest.mark.parametrize("dtype", {torch.float32, find_hardware("cpu").dtype})
def test_int8_vectors_are_near_the_exact_ones_in_any_company(dtype):
    hardware = replace(EXACT, dtype=dtype, weight_bits=find_hardware("cpu").weight_bits)
    together = vectors(hardware, TEXTS[:40])
    assert (
        (0.996 if hardware.weight_bits == 8 else 0.993) < (together * vectors(EXACT, TEXTS[:40])).sum(1).min() < 0.9999
    )
    assert vectors(hardware, TEXTS[7:8])[0] @ together[7] > 0.999


@needs_int8
def test_an_encoder_that_int8_would_spoil_runs_without_it(monkeypatch):
    monkeypatch.setattr(embedders, "INT8_COSINE", 1.0)
    files, pieces = find_model(ENCODER), [[2000, 3000, 4000]]
    spared = embedders.load_embedder(files, replace(EXACT, weight_bits=find_hardware("cpu").weight_bits))
    assert (spared.embed(pieces) == embedders.load_embedder(files, EXACT).embed(pieces)).all()


@needs_int8
def test_held_to_avx2_the_encoder_takes_7_bit_weights_and_no_sum_overflows():
    code = (
        "from tests.test_hardware import *; here = find_hardware('cpu');"
        "print(here.dtype, here.weight_bits, (vectors(here, TEXTS[:40]) * vectors(EXACT, TEXTS[:40])).sum(1).mean())"
    )
    held = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2"}
    dtype, bits, cosine = subprocess.check_output([sys.executable, "-c", code], env=held, cwd=ROOT, text=True).split()
    assert (dtype, bits) == ("torch.float32", "7") and 0.995 < float(cosine) < 0.9999


@pytest.fixture
def little_memory():
    """Leave the GPU's allocator so many more bytes."""
    total = torch.cuda.mem_get_info()[1]

    def leave(room):
        torch.cuda.empty_cache()
        torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + room) / total)

    yield leave
    torch.cuda.set_per_process_memory_fraction(1.0)


@needs_gpu
def test_a_full_gpu_gives_the_cpus_vectors(little_memory):
    hardware = replace(find_hardware(), scale=64)
    vectors(hardware, TEXTS[:5])
    little_memory(40e6)
    assert (vectors(hardware, TEXTS)[:100] * vectors(EXACT, TEXTS[:100])).sum(1).min() > 0.999
    assert hardware.scale < 64


@needs_gpu
def test_a_full_gpu_gives_the_cpus_scores(little_memory):
    def scores(llm, texts):
        return np.array([a.scores for a in llm.choose([Choice("Topics.\n", tuple(texts), ("food", "money"))])[0]])

    hardware = Hardware(torch.device("cuda"), torch.float32, scale=64)
    llm, plain = (LocalLLM(find_model(LLM), one, Cache(False)) for one in (hardware, EXACT))
    scores(llm, TEXTS[:2])
    assert isinstance(llm.runner, PackedRunner)
    little_memory(250e6)
    assert scores(llm, TEXTS[:300])[:20] == pytest.approx(scores(plain, TEXTS[:20]), abs=0.01)
    assert hardware.scale < 64


def test_the_attention_meant_for_a_gpu_scores_alike_on_a_cpu():
    class AsIfGpu(Hardware):
        on_cpu = False

    choice = Choice("Topics.\n", tuple(TEXTS[:6]), ("food", "money"))
    usual, other = (
        [answer.scores for answer in LocalLLM(find_model(LLM), one, Cache(False)).choose([choice])[0]]
        for one in (EXACT, AsIfGpu(EXACT.device, EXACT.dtype, scale=64))
    )
    assert np.array(other) == pytest.approx(np.array(usual), abs=1e-3)
