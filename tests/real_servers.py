"""Start a real LLM server on loopback."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from likewise.runtime.hub import find_model

CHATML = '''TEMPLATE """<|im_start|>system
You are a helpful AI assistant named SmolLM, trained by Hugging Face<|im_end|>
<|im_start|>user
{{ .Prompt }}<|im_end|>
<|im_start|>assistant
"""
PARAMETER stop "<|im_end|>"
'''


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def listening(command, port, **env):
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, env=os.environ | env, stdout=log, stderr=log)
        try:
            for _ in range(1200):
                with socket.socket() as probe:
                    if process.poll() is not None or probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            if process.poll() is not None:
                log.seek(0)
                raise RuntimeError(f"{command} ended: {log.read()[-2000:]}")
            yield process
        finally:
            process.terminate()
            process.wait()


@contextmanager
def transformers_serve(name):
    """Yields the address and the model's name there."""
    port, folder = free_port(), str(find_model(name).folder)
    command = [
        Path(sys.executable).with_name("transformers"),
        "serve",
        folder,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    with listening(command, port):
        yield f"http://127.0.0.1:{port}/v1", folder


@contextmanager
def ollama(name):
    """Yields the address and the model's name there."""
    port = free_port()
    with tempfile.TemporaryDirectory() as home:
        env = {"OLLAMA_HOST": f"127.0.0.1:{port}", "HOME": home, "OLLAMA_NO_CLOUD": "1"}
        shutil.copytree(find_model(name).folder, Path(home, "model"))
        threads = os.environ.get("OMP_NUM_THREADS", "0")  # 0 leaves it to Ollama
        Path(home, "Modelfile").write_text(f"FROM {home}/model\n{CHATML}PARAMETER num_thread {threads}\n")
        with listening(["ollama", "serve"], port, **env):
            create = ["ollama", "create", "smol", "-f", f"{home}/Modelfile"]
            subprocess.run(create, env=os.environ | env, check=True, capture_output=True)
            yield f"http://127.0.0.1:{port}/v1", "smol"
