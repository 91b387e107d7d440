"""Turns a small Llama or Granite checkpoint into an 8-bit GGUF file, without PyTorch."""

import json
import re
import sys
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  # Teaches numpy the bfloat16 type.
import numpy as np
from huggingface_hub import snapshot_download
from numpy.typing import NDArray
from safetensors.numpy import load_file

Config = dict[str, Any]
Tensors = dict[str, NDArray[np.float32]]

# GGUF's key under the architecture's name, and the checkpoint's.
WHOLE_NUMBERS = {
    "block_count": "num_hidden_layers",
    "context_length": "max_position_embeddings",
    "embedding_length": "hidden_size",
    "attention.head_count": "num_attention_heads",
    "attention.head_count_kv": "num_key_value_heads",
    "vocab_size": "vocab_size",
}
FRACTIONS = {
    "rope.freq_base": "rope_theta",
    "attention.layer_norm_rms_epsilon": "rms_norm_eps",
    "attention.scale": "attention_multiplier",
    "embedding_scale": "embedding_multiplier",
    "residual_scale": "residual_multiplier",
    "logit_scale": "logits_scaling",
}


def llama_layout(folder: Path, config: Config) -> Tensors:
    """The weights under Llama's names, with the rotary rows in llama.cpp's order."""
    tensors: Tensors = {}
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for name, stored in load_file(folder / "model.safetensors").items():
        weights = stored.astype(np.float32)
        if re.search(r"[qk]_proj", name):
            rows = np.arange(len(weights)).reshape(-1, 2, head_size // 2)
            weights = weights[rows.transpose(0, 2, 1).ravel()]
        if "shared_mlp.input_linear" in name:
            half = len(weights) // 2
            for part, rows_of in ("gate", weights[:half]), ("up", weights[half:]):
                tensors[name.replace("shared_mlp.input_linear", f"mlp.{part}_proj")] = rows_of
        else:
            tensors[name.replace("shared_mlp.output_linear", "mlp.down_proj")] = weights
    return tensors


def write_vocabulary(writer: gguf.GGUFWriter, folder: Path, size: int, splitter: str) -> None:
    source = json.loads((folder / "tokenizer.json").read_text(encoding="utf-8"))
    entries = {at: (text, gguf.TokenType.NORMAL) for text, at in source["model"]["vocab"].items()}
    for token in source["added_tokens"]:
        kind = gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
        entries[token["id"]] = (token["content"], kind)
    table = [entries.get(at, (f"<unused {at}>", gguf.TokenType.UNUSED)) for at in range(size)]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(splitter)
    writer.add_token_list([text for text, _ in table])
    writer.add_token_types([kind for _, kind in table])
    special = gguf.SpecialVocab(folder, load_merges=True)
    special.add_special_token["bos"] = False
    special.add_to_gguf(writer, quiet=True)


def convert(repository: str, target: str) -> None:
    wanted = ["*.json", "*.jinja", "model.safetensors"]
    folder = Path(snapshot_download(repository, allow_patterns=wanted, ignore_patterns="*/*"))
    config: Config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    family, splitter = ("granite", "dbrx") if "logits_scaling" in config else ("llama", "smollm")
    tensors = llama_layout(folder, config)

    writer = gguf.GGUFWriter(target, family)
    for key, source in WHOLE_NUMBERS.items():
        writer.add_uint32(f"{family}.{key}", config[source])
    for key, source in FRACTIONS.items():
        if source in config:
            writer.add_float32(f"{family}.{key}", config[source])
    writer.add_feed_forward_length(len(tensors["model.layers.0.mlp.up_proj.weight"]))
    write_vocabulary(writer, folder, config["vocab_size"], splitter)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weights in tensors.items():
        renamed = names.get_name(name, try_suffixes=[".weight"])
        if renamed is None:
            sys.exit(f"{repository} has a tensor that Llama lacks: {name}")
        kinds = gguf.GGMLQuantizationType
        kind = kinds.Q8_0 if weights.ndim == 2 else kinds.F32
        writer.add_tensor(renamed, gguf.quantize(weights, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    convert(*sys.argv[1:])
