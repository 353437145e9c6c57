"""Exports an encoder for each ONNX and OpenVINO back end of sentence-transformers, for the plain script to load.

Runs in an environment with sentence-transformers[onnx,openvino], nncf and datasets.
"""

import json
import sys
from pathlib import Path

from datasets import Dataset
from optimum.intel import OVConfig, OVQuantizationConfig, OVQuantizer
from sentence_transformers import SentenceTransformer, export_dynamic_quantized_onnx_model

CALIBRATION_ROWS = 300  # from the table itself, which favours the peer

encoder, table, folder = sys.argv[1:]
model = SentenceTransformer(encoder, backend="onnx")
model.save(folder)
export_dynamic_quantized_onnx_model(model, "avx512_vnni", folder)

model = SentenceTransformer(encoder, backend="openvino")
model.save(folder)
texts = [json.loads(line)["text"] for line in Path(table).read_text().splitlines()[:CALIBRATION_ROWS]]
OVQuantizer.from_pretrained(model[0].auto_model).quantize(
    Dataset.from_dict(dict(model.tokenizer(texts, truncation=True))),
    save_directory=Path(folder, "openvino"),
    ov_config=OVConfig(quantization_config=OVQuantizationConfig()),
)
