import tempfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, Pooling, StaticEmbedding, Transformer

import likewise
from likewise.backends import MULTILINGUAL_PAIR_MODEL, Backends
from likewise.encoders.embedders import LibraryEmbedder, PackedEmbedder, read_tokenizer
from likewise.encoders.encoder import MAX_TOKENS, Encoder
from likewise.encoders.pairs import PREMISE_CHARACTERS, PairEncoder
from likewise.errors import InputError
from likewise.options import ModelOptions
from likewise.runtime.cache import Cache
from likewise.runtime.hardware import Hardware, find_hardware
from likewise.runtime.hub import find_model
from tests.conftest import ENCODER, partly_labelled, topic_rows

EXACT = Hardware(torch.device("cpu"), torch.float32)
TEXTS = ["Hi", "Where is my parcel?", "Wo ist mein Päckchen? 包裹", "My card was declined " * 35, "Where is my refund?"]


def encoder_of(name, hardware=EXACT):
    return Encoder(find_model(str(name)), hardware, Cache())


def cosines(encoder, model, prefix=""):
    expected = model.encode([prefix + text for text in TEXTS], normalize_embeddings=True)
    return (encoder.encode(TEXTS).vectors[:, : expected.shape[1]] * expected).sum(1)


@pytest.mark.parametrize(
    ("name", "prefix"),
    [(ENCODER, ""), ("sentence-transformers/all-mpnet-base-v2", ""), ("intfloat/e5-small-v2", "query: ")],
)
def test_packed_vectors_are_the_librarys(name, prefix):
    model = SentenceTransformer(str(find_model(name).folder))
    assert isinstance(encoder_of(name).embedder, PackedEmbedder)
    assert cosines(encoder_of(name), model, prefix).min() > 0.9998
    assert cosines(encoder_of(name, find_hardware()), model, prefix).mean() > 0.995


@pytest.mark.parametrize(("pooling", "dense", "kind"), [("cls", False, PackedEmbedder), ("max", True, LibraryEmbedder)])
def test_a_models_own_pooling_and_prefix_are_used(tmp_path, pooling, dense, kind):
    modules = [SentenceTransformer(str(find_model(ENCODER).folder))[0], Pooling(384, pooling_mode=pooling)]
    model = SentenceTransformer(modules=modules + [Dense(384, 32)] * dense, prompts={"classification": "classify: "})
    model.save(str(tmp_path), create_model_card=False)
    assert isinstance(encoder_of(tmp_path).embedder, kind)
    assert cosines(encoder_of(tmp_path), model, "classify: ").min() > 0.9998


def tiny_encoder(folder, architecture, pooling="mean", dense=0, **settings):
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 6, "num_attention_heads": 4, "intermediate_size": 64}
    config = transformers.AutoConfig.for_model(architecture, vocab_size=30522, pad_token_id=0, **sizes | settings)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as base:  # loaded weights must not be overwritten
        transformers.AutoModel.from_config(config).save_pretrained(base)
        transformers.AutoTokenizer.from_pretrained(find_model(ENCODER).folder).save_pretrained(base)
        modules = [Transformer(base), Pooling(32, pooling_mode=pooling)] + ([Dense(32, dense)] if dense else [])
    model = SentenceTransformer(modules=modules)
    model.save(str(folder), create_model_card=False)
    return model


@pytest.mark.parametrize(
    ("architecture", "settings"),
    [
        ("distilbert", {"dense": 48}),
        ("modernbert", {"pooling": "cls"}),
        ("qwen3", {"pooling": "lasttoken", "num_key_value_heads": 2}),
        ("t5", {"dense": 16, "d_ff": 64}),
    ],
)
def test_any_architecture_gives_its_own_vector_and_its_inner_layers(tmp_path, architecture, settings):
    model, encoder = tiny_encoder(tmp_path, architecture, **settings), encoder_of(tmp_path)
    assert cosines(encoder, model).min() > 0.9998
    tokens = model.tokenizer(TEXTS[1], return_tensors="pt").input_ids
    states = model[0].auto_model.eval()(tokens, output_hidden_states=True).hidden_states
    layers = encoder.encode(TEXTS).layers[1]
    assert len(layers) == 3
    for layer, depth in zip(layers, (4, 5), strict=False):
        expected = torch.nn.functional.normalize(states[depth][0].detach(), dim=1).mean(0).numpy()
        assert layer[:32] == pytest.approx(expected / np.linalg.norm(expected), abs=2e-3)


def test_a_static_embedding_has_its_one_layer(tmp_path):
    model = SentenceTransformer(modules=[StaticEmbedding(read_tokenizer(find_model(ENCODER)), embedding_dim=16)])
    model.save(str(tmp_path), create_model_card=False)
    assert cosines(encoder_of(tmp_path), model).min() > 0.9998
    assert encoder_of(tmp_path).encode(TEXTS).layers.shape == (len(TEXTS), 1, 16)


def test_nomic_gets_its_prefix_unless_a_model_was_saved_on_its_last_layer_alone(tmp_path, monkeypatch):
    folder, rows = tmp_path / "nomic-embed-text-v1.5", topic_rows(60)
    model, texts = tiny_encoder(folder, "distilbert", dense=16), [text for text, _ in rows]
    assert cosines(encoder_of(folder), model, "classification: ").min() > 0.9998
    with monkeypatch.context() as patch:
        patch.setattr(Encoder, "last_only", True)
        assert cosines(encoder_of(folder), model).min() > 0.9998
        assert encoder_of(folder).encode(TEXTS).layers.shape == (len(TEXTS), 1, 16)
        likewise.label(partly_labelled(rows, 28), encoder=str(folder), llm="none", save=tmp_path / "model")
        before = likewise.load(tmp_path / "model").read(texts)
    assert likewise.load(tmp_path / "model").read(texts) == before


def test_pairs_outside_english_are_read_by_a_multilingual_model():
    pairs = Backends(ModelOptions(), english=False).pair_encoder
    premise = "Der Zug nach Berlin ist heute ausgefallen."
    logits, _, _ = pairs.judge([(premise, "Ein Zug fuhr heute nicht."), (premise, "Alle Züge fuhren heute pünktlich.")])
    assert pairs.files.name == MULTILINGUAL_PAIR_MODEL
    assert [pairs.relations[best] for best in logits.argmax(1)] == ["entailment", "contradiction"]


def test_a_long_premise_without_spaces_keeps_the_sentence_that_matters():
    pairs = PairEncoder(find_model(MULTILINGUAL_PAIR_MODEL), encoder_of(ENCODER))
    kept = pairs._relevant("今天的天气非常好。" * 200 + "双方同意对合同内容保密。", "合同必须保密")
    assert kept.endswith("双方同意对合同内容保密。") and len(kept.replace(" ", "")) <= PREMISE_CHARACTERS


def test_a_repeated_text_is_encoded_once_and_a_cached_one_never():
    first, second = encoder_of(ENCODER), encoder_of(ENCODER)
    vectors = first.encode(["a b", "c", "a b"]).vectors
    assert first.usage.texts == 2
    assert (second.encode(["c", "a b"]).vectors == vectors[1:]).all()
    assert (second.usage.texts, second.usage.cached) == (0, 2)


def test_the_end_of_a_long_text_counts_and_a_cut_is_flagged():
    opening = "Thank you for reading this message. " * 45
    texts = [
        opening + "The dog needs a vet. " * 50,
        opening + "My loan interest rose. " * 50,
        "dog",
        "word " * (MAX_TOKENS + 1),
    ]
    encoded = encoder_of(ENCODER).encode(texts)
    assert encoded.vectors[0] @ encoded.vectors[2] > encoded.vectors[1] @ encoded.vectors[2] + 0.1
    assert encoded.cut.tolist() == [False, False, False, True]
    assert np.isfinite(encoder_of(ENCODER).encode(["\u200b", "[SEP]"]).layers).all()


def test_batches_side_by_side_give_the_same_vectors_and_leave_the_threads_as_they_were():
    texts, before, vectors = [text for text, _ in topic_rows(400)], torch.get_num_threads(), []
    try:
        for threads in (1, 2):
            torch.set_num_threads(threads)
            vectors.append(Encoder(find_model(ENCODER), find_hardware("cpu"), Cache(False)).encode(texts).vectors)
            with ThreadPoolExecutor(1) as later:
                assert torch.get_num_threads() == later.submit(torch.get_num_threads).result() == threads
    finally:
        torch.set_num_threads(before)
    assert vectors[1] == pytest.approx(vectors[0], abs=1e-3)


def test_damaged_weights_are_named(tmp_path):
    for name in ("config.json", "tokenizer.json"):
        (tmp_path / name).write_bytes((find_model(ENCODER).folder / name).read_bytes())
    (tmp_path / "model.safetensors").write_bytes(b"half a file")
    with pytest.raises(InputError, match="Cannot load"):
        encoder_of(tmp_path).encode(["a"])
