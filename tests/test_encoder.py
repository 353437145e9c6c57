import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, Pooling

from likewise.encoders.embedders import LibraryEmbedder, PackedEmbedder
from likewise.encoders.encoder import MAX_TOKENS, Encoder
from likewise.errors import InputError
from likewise.runtime.cache import Cache
from likewise.runtime.hardware import Hardware, find_hardware
from likewise.runtime.hub import find_model
from tests.conftest import ENCODER

EXACT = Hardware(torch.device("cpu"), torch.float32)
TEXTS = ["Hi", "Where is my parcel?", "Wo ist mein Päckchen? 包裹", "My card was declined " * 35, "Where is my refund?"]


def encoder_of(name, hardware=EXACT):
    return Encoder(find_model(str(name)), hardware, Cache())


def cosines(encoder, model, prefix=""):
    expected = model.encode([prefix + text for text in TEXTS], normalize_embeddings=True)
    return (encoder.encode(TEXTS).vectors * expected).sum(1)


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


def test_damaged_weights_are_named(tmp_path):
    for name in ("config.json", "tokenizer.json"):
        (tmp_path / name).write_bytes((find_model(ENCODER).folder / name).read_bytes())
    (tmp_path / "model.safetensors").write_bytes(b"half a file")
    with pytest.raises(InputError, match="Cannot load"):
        encoder_of(tmp_path).encode(["a"])
