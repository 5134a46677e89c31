"""Llama-shaped models of random weights, as .tbm, GGUF or a safetensors checkpoint."""

import json
import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

MB = 1_000_000
POOL_WEIGHTS = 1 << 24
PRECISION = {"fp32": 0, "fp16": 1, "bf16": 2}


@dataclass(frozen=True)
class Tensor:
    name: str
    gguf_name: str
    shape: tuple[int, ...]

    @property
    def count(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class Llama:
    hidden: int
    layers: int

    @staticmethod
    def of_size(fp32_bytes: int) -> "Llama":
        """Wider as it grows, like the real family."""
        widths = [
            width
            for width in (64, 128, 256, 512, 1024, 2048, 4096)
            if 4 * Llama(width, 5).count <= fp32_bytes
        ]
        hidden = max(widths, default=64)
        fixed = Llama(hidden, 0).count
        per_layer = Llama(hidden, 1).count - fixed
        return Llama(hidden, max(1, round((fp32_bytes / 4 - fixed) / per_layer)))

    @property
    def inner(self) -> int:
        return self.hidden * 3

    @property
    def vocabulary(self) -> int:
        return min(32000, self.hidden * 8)

    @property
    def count(self) -> int:
        return sum(tensor.count for tensor in self.tensors())

    def tensors(self) -> list[Tensor]:
        hidden, inner = self.hidden, self.inner
        layer = [
            ("input_layernorm", "attn_norm", (hidden,)),
            ("self_attn.q_proj", "attn_q", (hidden, hidden)),
            ("self_attn.k_proj", "attn_k", (hidden // 4, hidden)),
            ("self_attn.v_proj", "attn_v", (hidden // 4, hidden)),
            ("self_attn.o_proj", "attn_output", (hidden, hidden)),
            ("post_attention_layernorm", "ffn_norm", (hidden,)),
            ("mlp.gate_proj", "ffn_gate", (inner, hidden)),
            ("mlp.up_proj", "ffn_up", (inner, hidden)),
            ("mlp.down_proj", "ffn_down", (hidden, inner)),
        ]
        return [
            Tensor("model.embed_tokens.weight", "token_embd.weight", (self.vocabulary, hidden)),
            *(
                Tensor(f"model.layers.{n}.{name}.weight", f"blk.{n}.{gguf}.weight", shape)
                for n in range(self.layers)
                for name, gguf, shape in layer
            ),
            Tensor("model.norm.weight", "output_norm.weight", (hidden,)),
            Tensor("lm_head.weight", "output.weight", (self.vocabulary, hidden)),
        ]


@cache
def pool(dtype: str, pruned: bool) -> NDArray[Any]:
    weights = np.random.default_rng(1).standard_normal(POOL_WEIGHTS, np.float32) * np.float32(0.02)
    if pruned:
        weights.reshape(-1, 4)[:, 1::2] = 0
    if dtype == "bf16":
        return (weights.view(np.uint32) >> 16).astype(np.uint16)
    return weights.astype(np.float16) if dtype == "fp16" else weights


def chunks(tensor: Tensor, number: int, dtype: str, pruned: bool = False) -> Iterator[NDArray[Any]]:
    """A tensor's weights, drawn from one pool so that 20 GB are quick to make."""
    start, left = number * 40_004 % POOL_WEIGHTS, tensor.count
    while left:
        chunk = pool(dtype, pruned)[start : start + left]
        yield chunk
        start, left = 0, left - chunk.size


def write_tbm(
    path: Path, tensors: list[Tensor], dtype: str = "fp32", pruned: bool = False, gap: int = 0
) -> None:
    entries = []
    with path.open("wb") as file:
        for number, tensor in enumerate(tensors):
            file.write(bytes(gap))
            n, m, masks = (2, 4, tensor.count // 4) if pruned else (0, 0, 0)
            entries.append(
                {
                    "name": tensor.name,
                    "offset": file.tell(),
                    "shape": [*tensor.shape, 1][:2],
                    "nm_n": n,
                    "nm_m": m,
                    "dtype": dtype,
                    "num_weights": tensor.count,
                    "num_mask_bytes": masks,
                }
            )
            masks_offset = 4096 + tensor.count * pool(dtype, pruned).itemsize
            header = struct.pack(
                "<4I4QB",
                0x31304254,
                1,
                n,
                m,
                tensor.count,
                masks,
                4096,
                masks_offset,
                PRECISION[dtype],
            )
            file.write(header.ljust(4096, b"\0"))
            for chunk in chunks(tensor, number, dtype, pruned):
                file.write(chunk.data)
            file.write(b"\x05" * masks)
        index = json.dumps({"architecture": "llama", "tensors": entries}).encode()
        file.write(index + struct.pack("<I", len(index)))


def write_gguf(path: Path, model: Llama) -> None:
    import gguf

    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(model.layers)
    writer.add_context_length(2048)
    writer.add_embedding_length(model.hidden)
    writer.add_feed_forward_length(model.inner)
    writer.add_head_count(16)
    writer.add_head_count_kv(4)
    writer.add_layer_norm_rms_eps(1e-5)
    for tensor in model.tensors():
        writer.add_tensor_info(tensor.gguf_name, tensor.shape, np.dtype("f4"), 4 * tensor.count)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for number, tensor in enumerate(model.tensors()):
        writer.write_tensor_data(np.concatenate(list(chunks(tensor, number, "fp32"))))
    writer.close()


def write_importance(path: Path, model: Llama) -> None:
    """In llama-imatrix's older form, which is the simpler one."""
    matrices = [
        each
        for each in model.tensors()
        if each.gguf_name.startswith("blk.") and len(each.shape) == 2
    ]
    random = np.random.default_rng(2)
    with path.open("wb") as file:
        file.write(struct.pack("<i", len(matrices)))
        for tensor in matrices:
            name, columns = tensor.gguf_name.encode(), tensor.shape[1]
            file.write(struct.pack("<i", len(name)) + name + struct.pack("<2i", 1, columns))
            file.write(random.lognormal(size=columns).astype(np.float32).data)


def write_checkpoint(folder: Path, model: Llama) -> None:
    folder.mkdir()
    config = {
        "model_type": "llama",
        "architectures": ["LlamaForCausalLM"],
        "dtype": "bfloat16",
        "hidden_size": model.hidden,
        "intermediate_size": model.inner,
        "num_hidden_layers": model.layers,
        "vocab_size": model.vocabulary,
        "num_attention_heads": 16,
        "num_key_value_heads": 4,
        "tie_word_embeddings": False,
    }
    (folder / "config.json").write_text(json.dumps(config))
    entries: dict[str, Any] = {"__metadata__": {"format": "pt"}}
    end = 0
    for tensor in model.tensors():
        start, end = end, end + 2 * tensor.count
        entries[tensor.name] = {
            "dtype": "BF16",
            "shape": tensor.shape,
            "data_offsets": [start, end],
        }
    header = json.dumps(entries).encode()
    header += b" " * (-len(header) % 8)
    with (folder / "model.safetensors").open("wb") as file:
        file.write(struct.pack("<Q", len(header)) + header)
        for number, tensor in enumerate(model.tensors()):
            for chunk in chunks(tensor, number, "bf16"):
                file.write(chunk.data)
