"""Every shortcut against a plain forward pass."""

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from likewise.llms.local.llm import LocalLLM
from likewise.llms.local.trie import Trie
from likewise.llms.protocol import Choice, Writing
from likewise.predictions import TOO_LONG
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


class SmallBlocks(Hardware):
    block_tokens = 16


EXACT = Hardware(torch.device("cpu"), torch.float32)


def llm_of(name, hardware=EXACT):
    return LocalLLM(find_model(str(name)), hardware, Cache(on_disk=False))


def plain_model(llm):
    kind = transformers.AutoModelForSeq2SeqLM if llm.two_part else transformers.AutoModelForCausalLM
    return kind.from_pretrained(llm.files.folder, dtype=torch.float32)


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


@pytest.mark.parametrize(
    "config",
    [
        transformers.MistralConfig(**TINY, intermediate_size=64, num_key_value_heads=2, sliding_window=6),
        transformers.BloomConfig(**TINY),
    ],
    ids=["sliding window", "alibi"],
)
def test_a_model_that_cannot_pack_still_scores_right(tmp_path, config):
    torch.manual_seed(0)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(tmp_path)
    llm_of(LLM).tokenizer.save_pretrained(tmp_path)
    llm = llm_of(tmp_path)
    assert type(llm.runner).__name__ == "PlainRunner"
    assert scores_of(llm) == pytest.approx(plain_scores(llm), abs=2e-3)
    assert all(answer.best is not None for answer in llm.choose([Choice(CONTEXT, ROWS, OPTIONS, together=True)])[0])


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
