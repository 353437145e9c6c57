"""Every shortcut against a plain forward pass."""

import json

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from likewise.llms.local.counting import CountingRunner
from likewise.llms.local.forking import ForkingRunner
from likewise.llms.local.llm import LocalLLM
from likewise.llms.local.trie import Trie
from likewise.llms.protocol import Choice, Usage, Writing
from likewise.predictions import TOO_LONG
from likewise.remarks import Remark
from likewise.runtime.cache import Cache
from likewise.runtime.hardware import Hardware
from likewise.runtime.hub import find_model
from tests.conftest import LLM

CONTEXT = "Label each text.\nText: my card has not come\nLabel: card arrival\n"
ROWS = ("Text: I was charged twice", "Text: where is the card that I ordered last week?", "Text: hi")
OPTIONS = ("card arrival", "card payment fee charged", "refund")
TINY = {
    "vocab_size": 49152,
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "initializer_range": 0.3,
}
LAYERS = {"intermediate_size": 64, "num_key_value_heads": 2, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
# The trial's prompts are shorter than this window, and the tests' prompts are longer.
WINDOWED = LAYERS | {"sliding_window": 20, "head_dim": 8}
MIXED = WINDOWED | {"layer_types": ["sliding_attention", "full_attention"]}
LINEAR = {"linear_key_head_dim": 8, "linear_value_head_dim": 8, "linear_num_key_heads": 2, "linear_num_value_heads": 4}
ARCHITECTURES = {
    "mistral": (WINDOWED, "PackedRunner"),
    "gemma2": (MIXED | {"attn_logit_softcapping": 0.5}, "PackedRunner"),
    "gemma3_text": (MIXED, "PackedRunner"),
    "phi3": (WINDOWED, "PackedRunner"),
    "gpt_oss": (MIXED | {"num_local_experts": 2, "num_experts_per_tok": 1}, "PackedRunner"),
    "qwen3_5_text": (LAYERS | LINEAR | {"layer_types": ["linear_attention", "full_attention"]}, "ForkingRunner"),
    "lfm2": (LAYERS | {"layer_types": ["conv", "full_attention"]}, "ForkingRunner"),
    "bloom": ({}, "ForkingRunner"),
}


class SmallBlocks(Hardware):
    block_tokens = 16


EXACT = Hardware(torch.device("cpu"), torch.float32)


def llm_of(name, hardware=EXACT):
    return LocalLLM(find_model(str(name)), hardware, Cache(on_disk=False))


def plain_model(llm):
    kind = transformers.AutoModelForSeq2SeqLM if llm.two_part else transformers.AutoModelForCausalLM
    return kind.from_pretrained(llm.files.folder, dtype=torch.float32, attn_implementation="eager")


@torch.inference_mode()
def plain_scores(llm):
    model, scores = plain_model(llm), []
    for row in ROWS:
        prompt = llm.tokenizer.encode(f"{CONTEXT}{row}\nLabel:")
        for option in OPTIONS:
            if llm.two_part:
                rest = llm.tokenizer.encode(option, add_special_tokens=False)
                logits = model(input_ids=torch.tensor([prompt]), labels=torch.tensor([rest])).logits[0]
            else:
                rest = llm.tokenizer.encode(f"{CONTEXT}{row}\nLabel: {option}")[len(prompt) :]
                logits = model(torch.tensor([prompt + rest])).logits[0, len(prompt) - 1 : -1]
            scores.append(float(logits.log_softmax(-1)[range(len(rest)), rest].sum()))
    return np.reshape(scores, (len(ROWS), -1))


def scores_of(llm):
    return np.array([answer.scores for answer in llm.choose([Choice(CONTEXT, ROWS, OPTIONS)])[0]])


@pytest.mark.parametrize(
    ("name", "runner"),
    [(LLM, "PackedRunner"), ("distilbert/distilgpt2", "PackedRunner"), ("google-t5/t5-small", "PlainRunner")],
)
def test_labels_of_several_tokens_are_scored_exactly(name, runner):
    llm = llm_of(name)
    assert type(llm.runner).__name__ == runner
    assert scores_of(llm) == pytest.approx(plain_scores(llm), abs=2e-3)


def test_batch_size_changes_no_score():
    """Invariant 6."""
    small = llm_of(LLM, SmallBlocks(torch.device("cpu"), torch.float32))
    assert scores_of(small) == pytest.approx(scores_of(llm_of(LLM)), abs=2e-3)


def tiny_llm(folder, architecture, **settings):
    if architecture not in transformers.CONFIG_MAPPING:
        pytest.skip(f"this transformers has no {architecture}")
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(architecture, **TINY, **settings)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    llm_of(LLM).tokenizer.save_pretrained(folder)
    return llm_of(folder, SmallBlocks(torch.device("cpu"), torch.float32))


def counted_tokens(llm):
    dry = llm_of(llm.files.folder)
    dry.runner = CountingRunner(dry.usage, len(dry.tokenizer), dry.two_part)
    scores_of(dry)
    return dry.usage.prompt_tokens


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_any_architecture_shares_its_prefix_as_a_dry_run_counts_and_scores_right(tmp_path, architecture):
    settings, runner = ARCHITECTURES[architecture]
    llm = tiny_llm(tmp_path, architecture, **settings)
    assert type(llm.runner).__name__ == runner
    assert scores_of(llm) == pytest.approx(plain_scores(llm), abs=2e-3)
    assert llm.usage.prompt_tokens == counted_tokens(llm) < 4 * len(llm.tokenizer.encode(CONTEXT))
    assert all(answer.best is not None for answer in llm.choose([Choice(CONTEXT, ROWS, OPTIONS, together=True)])[0])
    model, prompts = plain_model(llm), [CONTEXT, CONTEXT + ROWS[0], CONTEXT + ROWS[1], CONTEXT]
    for prompt, written in zip(prompts, llm.generate([Writing(prompt, 4) for prompt in prompts]), strict=True):
        tokens = llm.tokenizer.encode(prompt)
        for logprob in written.logprobs:
            best = model(torch.tensor([tokens])).logits[0, -1].detach().log_softmax(-1).max(0)
            assert logprob == pytest.approx(float(best.values), abs=2e-3)
            tokens.append(int(best.indices))
        assert len(written.logprobs) == 4


def test_a_dry_run_counts_an_encoder_decoders_tokens():
    llm = llm_of("google-t5/t5-small")
    scores_of(llm)
    assert llm.usage.prompt_tokens == counted_tokens(llm)


def test_a_model_that_can_share_nothing_says_so_and_scores_right(tmp_path, monkeypatch):
    monkeypatch.setattr("likewise.llms.local.forking.CACHE_NAMES", ())
    llm = tiny_llm(tmp_path, "bloom")
    with pytest.warns(Remark, match="more than --dry-run counts"):
        assert scores_of(llm) == pytest.approx(plain_scores(llm), abs=2e-3)
    assert all(answer.best is not None for answer in llm.choose([Choice(CONTEXT, ROWS, OPTIONS, together=True)])[0])


TOKENS = st.lists(st.integers(0, 2), min_size=1, max_size=4)


@pytest.fixture(scope="module")
def small_model():
    torch.manual_seed(0)
    return transformers.LlamaForCausalLM(transformers.LlamaConfig(**TINY | {"vocab_size": 3}, **LAYERS))


@given(pairs=st.lists(st.tuples(TOKENS, TOKENS), min_size=1, max_size=6))
def test_forking_scores_any_trie_as_each_sequence_alone(small_model, pairs):
    with torch.inference_mode():
        found = ForkingRunner(small_model, EXACT, Usage()).score(pairs)
        for (prompt, rest), scores in zip(pairs, found, strict=True):
            logprobs = small_model(torch.tensor([prompt + rest])).logits[0, len(prompt) - 1 :].log_softmax(-1)
            assert scores == pytest.approx(logprobs[range(len(rest)), rest].tolist(), abs=1e-3)


@pytest.mark.parametrize(
    ("config", "window"),
    [
        ({"model_type": "gemma3", "text_config": {"max_position_embeddings": 32768}}, 32768),
        ({"model_type": "gemma3", "text_config": {"hidden_size": 2560}}, 131072),
        ({"max_seq_len": 8192}, 8192),
        (
            {
                "max_position_embeddings": 131072,
                "original_max_position_embeddings": 4096,
                "rope_scaling": {"type": "longrope"},
            },
            4096,
        ),
    ],
)
def test_the_window_is_found_wherever_it_is_stated(tmp_path, config, window):
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert llm_of(tmp_path).window == window


@pytest.mark.parametrize(
    ("opening", "closed"),
    [
        ("<think>\n", "<think>\n\n</think>\n\n"),
        ("<think></think>", "<think></think>"),
        ("<|start|>assistant", "<|start|>assistant<|channel|>final<|message|>"),
        ("Answer:", "Answer:"),
    ],
)
def test_an_answer_is_scored_outside_the_models_thought(monkeypatch, opening, closed):
    llm = llm_of(LLM)
    monkeypatch.setattr(llm.tokenizer, "chat_template", "{{ messages[0].content }}|{{ " + repr(opening) + " }}")
    assert llm.tokenizer.decode(llm._prompt("I <think>", "\nLabel:", chat=True)) == f"I <think>|{closed}Label:"


def test_a_shared_prefix_is_computed_once():
    llm = llm_of(LLM)
    llm.choose([Choice(CONTEXT * 10, ROWS, OPTIONS)])
    assert llm.usage.prompt_tokens < len(llm.tokenizer.encode(CONTEXT * 10)) + 60


@pytest.mark.parametrize("name", [LLM, "google-t5/t5-small"])
def test_decoding_in_step_writes_what_plain_decoding_does(name):
    llm, prompts = (
        llm_of(name),
        ["translate English to German: Good day", "translate English to German: I see a red house", "1, 2,"],
    )
    model, lengths = plain_model(llm), [4, 9, 7]
    for prompt, length, written in zip(
        prompts, lengths, llm.generate(list(map(Writing, prompts, lengths))), strict=True
    ):
        tokens = llm.tokenizer(prompt, return_tensors="pt")
        expected = model.generate(**tokens, max_new_tokens=length, do_sample=False)[0]
        expected = expected if llm.two_part else expected[tokens.input_ids.shape[1] :]
        assert written.text == llm.tokenizer.decode(expected, skip_special_tokens=True).strip()


def test_a_filled_form_is_the_greedy_choice_given_the_answers_before():
    llm, options = llm_of(LLM), ("red", "green", "blue")
    rows, context = ("grass", "blood", "the sky"), "Name the colour of each.\n"
    answers = llm.choose([Choice(context, rows, options, together=True)])[0]
    so_far = context + "1. grass\n2. blood\n3. the sky"
    for number, answer in enumerate(answers, 1):
        assert llm.choose([Choice(so_far, ("",), options, f"\n{number}. Label:")])[0][0].best == answer.best
        so_far += f"\n{number}. Label: {options[answer.best]}"


def test_a_label_that_begins_another_does_not_always_win():
    context = "Text: it never came\nLabel: card arrival\n" * 4
    assert llm_of(LLM).choose([Choice(context, ("Text: it never came",), ("card", "card arrival"))])[0][0].best == 1


def test_an_oversized_row_fails_alone_and_control_tokens_stay_text():
    llm = llm_of("distilbert/distilgpt2")
    answers = llm.choose([Choice("", ("word " * 2000, "fine"), OPTIONS)])[0]
    assert [answer.failure for answer in answers] == [TOO_LONG, None]
    assert llm.tokenizer.eos_token_id not in llm._prompt("a <|endoftext|> b", "", chat=False)


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=6), min_size=1, max_size=8))
def test_a_trie_node_sees_exactly_its_own_sequence(sequences):
    trie = Trie(sequences)
    assert len(trie) == len({tuple(sequence[:n]) for sequence in sequences for n in range(1, len(sequence) + 1)})
    for sequence, path in zip(sequences, trie.paths, strict=True):
        assert trie.tokens[trie.sees(path[-1:], np.arange(len(trie)))[0]].tolist() == sequence
