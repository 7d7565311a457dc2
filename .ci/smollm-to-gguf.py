"""Usage: smollm-to-gguf.py MODEL_DIR OUT.gguf [LAYER_COUNT]

Converts SmolLM2's bfloat16 safetensors. llama.cpp's own converter is not in its conda package, and needs PyTorch.
LAYER_COUNT keeps only the first layers, for a model that reads long prompts quickly and answers nonsense.
"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np

source, target = map(Path, sys.argv[1:3])
config = json.loads((source / "config.json").read_text())
tokenizer = json.loads((source / "tokenizer.json").read_text())
layer_count = int(sys.argv[3]) if len(sys.argv) > 3 else config["num_hidden_layers"]
heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}

out = gguf.GGUFWriter(target, "llama")
out.add_context_length(config["max_position_embeddings"])
out.add_embedding_length(config["hidden_size"])
out.add_feed_forward_length(config["intermediate_size"])
out.add_block_count(layer_count)
out.add_head_count(heads["q_proj"])
out.add_head_count_kv(heads["k_proj"])
out.add_layer_norm_rms_eps(config["rms_norm_eps"])
out.add_rope_freq_base(config["rope_theta"])

vocab = tokenizer["model"]["vocab"]
tokens = sorted(vocab, key=vocab.get)
special = {token["content"] for token in tokenizer["added_tokens"]}
out.add_tokenizer_model("gpt2")
out.add_tokenizer_pre("smollm")
out.add_token_list(tokens)
out.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
gguf.SpecialVocab(source, load_merges=True).add_to_gguf(out)

weights = (source / "model.safetensors").read_bytes()
data_start = 8 + int.from_bytes(weights[:8], "little")
header = json.loads(weights[8:data_start])
header.pop("__metadata__", None)
names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
for name, entry in header.items():
    if name.startswith("model.layers.") and int(name.split(".")[2]) >= layer_count:
        continue
    assert entry["dtype"] == "BF16", name
    begin, end = entry["data_offsets"]
    bits = np.frombuffer(weights[data_start + begin : data_start + end], "<u2")
    tensor = (bits.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])
    if n := heads.get(name.split(".")[-2]):
        # Transformers rotates a head's two halves, and llama.cpp its adjacent pairs.
        tensor = tensor.reshape(n, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
    out.add_tensor(names.get_name(name, [".weight"]), tensor.astype(np.float16) if tensor.ndim == 2 else tensor)

out.write_header_to_file()
out.write_kv_data_to_file()
out.write_tensors_to_file()
out.close()
