"""Models with random weights, for timing on a machine that reaches no model hub.

Their tokenizers are learnt from the texts, so they give somewhat fewer tokens than the real ones, to both sides alike.
"""

from pathlib import Path

import torch
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Normalize, Pooling, Transformer
from tokenizers import BertWordPieceTokenizer, ByteLevelBPETokenizer

SIZES = ("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "vocab_size")
MPNET_BASE, SMOLLM2_1_7B, TINY = (768, 3072, 12, 12, 30527), (2048, 8192, 24, 32, 49152), (64, 128, 2, 4, 1000)


def random_encoder(folder: Path, texts: list[str], tiny: bool = False) -> Path:
    """In the shape of all-mpnet-base-v2."""
    sizes = dict(zip(SIZES, TINY if tiny else MPNET_BASE, strict=True))
    config = transformers.MPNetConfig(max_position_embeddings=514, layer_norm_eps=1e-5, **sizes)
    pieces, special = BertWordPieceTokenizer(), ["<s>", "<pad>", "</s>", "[UNK]", "<mask>"]
    pieces.train_from_iterator(texts, config.vocab_size, special_tokens=special, show_progress=False)
    torch.manual_seed(0)
    transformers.MPNetModel(config).save_pretrained(folder / "bare")
    transformers.MPNetTokenizer(vocab=pieces.get_vocab(), model_max_length=384).save_pretrained(folder / "bare")
    modules = [Transformer(str(folder / "bare")), Pooling(config.hidden_size), Normalize()]
    SentenceTransformer(modules=modules, device="cpu").save(str(folder / "encoder"), create_model_card=False)
    return folder / "encoder"


def random_llm(folder: Path, texts: list[str], tiny: bool = False) -> Path:
    """In the shape of SmolLM2-1.7B."""
    sizes = dict(zip(SIZES, TINY if tiny else SMOLLM2_1_7B, strict=True))
    ends = {"bos_token_id": 0, "eos_token_id": 0, "pad_token_id": 0}
    config = transformers.LlamaConfig(max_position_embeddings=8192, tie_word_embeddings=True, **ends, **sizes)
    pieces = ByteLevelBPETokenizer()
    pieces.train_from_iterator(texts, config.vocab_size, special_tokens=["<end>"], show_progress=False)
    torch.manual_seed(0)
    transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder / "llm")
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=pieces, eos_token="<end>", pad_token="<end>")
    tokenizer.save_pretrained(folder / "llm")
    return folder / "llm"
