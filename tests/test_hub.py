"""The hub's real client, against a small hub on loopback and a cache of its own."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest
import transformers
from huggingface_hub import constants, hf_api, hf_hub_download

import likewise
from likewise.encoders.embedders import load_embedder
from likewise.errors import InputError
from likewise.llms import speed
from likewise.remarks import Remark
from likewise.runtime.hub import find_model
from tests.conftest import LLM
from tests.test_encoder import TEXTS, cosines, encoder_of, tiny_encoder

NAME, COMMIT = "someone/encoder", "a" * 40
TRANSFORMERS_FILES = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        path, folder = unquote(self.path.partition("?")[0]), self.server.folder
        files = {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*.*")}
        self.server.asked.append(path)
        if "/tree/" in path:
            listed = [{"type": "file", "path": name, "size": len(body), "oid": COMMIT} for name, body in files.items()]
            return self.reply(200, json.dumps(listed).encode())
        if path.startswith("/api/"):
            about = {"id": NAME, "sha": COMMIT, "siblings": [{"rfilename": name} for name in files]}
            return self.reply(200, json.dumps(about).encode())
        if self.server.gated:
            return self.reply(401, error="GatedRepo")
        name = path.split("/", 5)[5]
        return self.reply(200, files[name]) if name in files else self.reply(404, error="EntryNotFound")

    do_HEAD = do_GET

    def reply(self, status, body=b"", error=""):
        self.send_response(status)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("X-Error-Code", error)
        self.send_header("ETag", f'"{hashlib.sha1(body).hexdigest()}"')
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.folder, server.gated, server.asked = tmp_path / "model", False, []
        server.model = tiny_encoder(server.folder, "bert", pooling="cls")
        address = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(hf_api.api, "endpoint", address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def cache_as_transformers_does():
    for name in TRANSFORMERS_FILES:
        hf_hub_download(NAME, name)


@pytest.mark.parametrize("dense", [0, 16])
def test_an_encoder_that_transformers_cached_first_gets_its_own_pooling(hub, dense):
    model = tiny_encoder(hub.folder, "bert", pooling="cls", dense=dense)
    cache_as_transformers_does()
    assert cosines(encoder_of(NAME), model).min() > 0.9998
    hub.asked.clear()
    encoder_of(NAME).encode(["another text"])
    assert not hub.asked


def test_offline_the_pooling_is_assumed_aloud_and_its_vectors_are_not_reused(hub, monkeypatch):
    cache_as_transformers_does()
    with monkeypatch.context() as patch, pytest.warns(Remark, match="Their mean is used"):
        patch.setattr(constants, "HF_HUB_OFFLINE", True)
        patch.setattr("likewise.encoders.encoder.load_embedder", load_embedder)
        assert cosines(encoder_of(NAME), hub.model).min() < 0.9
    assert cosines(encoder_of(NAME), hub.model).min() > 0.9998


def test_the_hub_is_asked_once_about_an_encoder_that_has_no_modules(hub):
    (hub.folder / "modules.json").unlink()
    encoder_of(NAME).encode(TEXTS)
    hub.asked.clear()
    encoder_of(NAME).encode(["another text"])
    assert not hub.asked


def test_a_folder_that_lacks_its_pooling_is_refused(hub):
    (hub.folder / "1_Pooling/config.json").unlink()
    with pytest.raises(InputError, match="lacks the encoder's part '1_Pooling'"):
        encoder_of(hub.folder).encode(TEXTS)


def test_a_gated_model_is_called_gated(hub):
    hub.gated = True
    with pytest.raises(InputError, match="is gated. Accept its terms .* HF_TOKEN"):
        find_model(NAME)


@pytest.fixture
def tokenizer():
    """Found before the hub is replaced."""
    return transformers.AutoTokenizer.from_pretrained(find_model(LLM).folder)


def test_a_dry_run_fetches_no_weights_of_an_llm_and_still_knows_its_size(tokenizer, hub, monkeypatch):
    shutil.rmtree(hub.folder)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=len(tokenizer), **sizes))
    for part in (model, tokenizer):
        part.save_pretrained(hub.folder)
    monkeypatch.setattr(speed, "forward_seconds", lambda tokens, weights, hardware: weights)
    job = {"labels": ["a", "b"], "method": "zero-shot", "llm": NAME}
    counted = likewise.estimate(TEXTS[:2], **job)["llm"]
    assert counted["prompt_tokens"] > 0 and counted["seconds"] == model.num_parameters()
    assert not any(path.endswith(".safetensors") for path in hub.asked)
    with monkeypatch.context() as patch:
        patch.setattr(constants, "HF_HUB_OFFLINE", True)
        assert likewise.estimate(TEXTS[:2], **job)["llm"] == counted
    assert set(likewise.label(TEXTS[:2], **job).predicted) <= {"a", "b"}
