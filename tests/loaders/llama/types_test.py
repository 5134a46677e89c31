"""The block types and presets, against the gguf package and llama-quantize."""

import json
import struct

import gguf
import numpy as np
import pytest
from programs import last_logits, llama, tb_quant
from tiny import TEXT, build

# The most that each type may lose of Gaussian weights.
ERRORS = {
    "q2_k": 0.31,
    "q3_k": 0.16,
    "q4_k": 0.075,
    "q5_k": 0.038,
    "q6_k": 0.019,
    "iq4_nl": 0.08,
    "iq4_xs": 0.08,
    "q4_0": 0.087,
    "q4_1": 0.078,
    "q5_0": 0.043,
    "q5_1": 0.038,
    "q8_0": 0.006,
    "mxfp4": 0.13,
    "bf16": 0.002,
    "f16": 0.0003,
    "f32": 0,
}
PRESETS = [
    *[
        "Q2_K",
        "Q3_K_S",
        "Q3_K_M",
        "Q3_K_L",
        "Q4_K_S",
        "Q4_K_M",
        "Q5_K_S",
        "Q5_K_M",
        "Q6_K",
        "IQ4_NL",
        "IQ4_XS",
    ],
    *["Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "MXFP4_MOE", "F16", "BF16"],
]
# Architecture, layers, key heads of 8, experts, and the length of a row.
SHAPES = [
    ("llama", 19, 8, 0, 256),
    ("llama", 80, 2, 0, 256),
    ("qwen2", 80, 8, 0, 256),
    ("llama", 17, 4, 0, 96),
    ("llama", 16, 2, 8, 256),
    ("qwen3moe", 9, 1, 3, 256),
    ("falcon", 32, 1, 0, 256),
    ("phi3", 12, 8, 0, 256),
]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    build(folder, "llama", hidden_size=256, intermediate_size=512)
    tb_quant(folder, folder / "f32.gguf", "f32")
    (folder / "text").write_text(TEXT * 3)
    for name, form in [("importance.gguf", "gguf"), ("importance.dat", "dat")]:
        llama(
            "imatrix",
            "-m",
            folder / "f32.gguf",
            "-f",
            folder / "text",
            "-c",
            128,
            "-o",
            folder / name,
            "--output-format",
            form,
        )
    return folder / "f32.gguf"


def tensors(path):
    return {each.name: each for each in gguf.GGUFReader(path).tensors}


def decoded(path):
    return {
        name: gguf.dequantize(each.data, each.tensor_type) for name, each in tensors(path).items()
    }


def distance(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("kind", ERRORS)
def test_each_type_decodes_and_runs(tmp_path, source, kind):
    output, twin = tmp_path / "out.gguf", tmp_path / "twin.gguf"
    tb_quant(source, output, "--rule", f".={kind}")
    assert tensors(output)["blk.1.ffn_up.weight"].tensor_type.name == kind.upper()
    weights, originals = decoded(output), decoded(source)
    assert max(distance(weights[name], originals[name]) for name in originals) <= ERRORS[kind]
    if kind.endswith(("16", "32")):
        twin = source
    else:
        tb_quant("dequantize", output, twin)
        assert all(np.array_equal(values, weights[name]) for name, values in decoded(twin).items())
    # llama.cpp rounds the activations of a quantized layer to 8 bits.
    assert distance(last_logits(output, TEXT)[1], last_logits(twin, TEXT)[1]) < 0.05


@pytest.mark.parametrize("preset", ["Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "F16", "BF16"])
def test_minmax_gives_the_peers_bytes(tmp_path, source, preset):
    tb_quant(source, tmp_path / "ours.gguf", preset, "--pure", "--method", "minmax")
    llama("quantize", "--pure", source, tmp_path / "peer.gguf", preset)
    ours, peer = (
        [(name, each.data.tobytes()) for name, each in tensors(tmp_path / file).items()]
        for file in ("ours.gguf", "peer.gguf")
    )
    assert ours == peer


@pytest.mark.parametrize("importance", [None, "importance.gguf", "importance.dat"])
@pytest.mark.parametrize("preset", ["Q2_K", "Q3_K_M", "Q4_K_M", "Q5_K_M", "IQ4_XS", "Q4_0", "Q5_1"])
def test_no_more_error_than_the_peer(tmp_path, source, preset, importance):
    flags = ["--imatrix", source.with_name(importance)] if importance else []
    tb_quant(source, tmp_path / "ours.gguf", preset, *flags)
    llama("quantize", *flags, source, tmp_path / "peer.gguf", preset)
    tb_quant("verify", tmp_path / "peer.gguf", "--model", source)
    sums = decoded(source.with_name("importance.gguf")) if importance else {}
    ours, peer = decoded(tmp_path / "ours.gguf"), decoded(tmp_path / "peer.gguf")
    for name, original in decoded(source).items():
        errors = [
            (sums.get(f"{name}.in_sum2", 1) * (each[name] - original) ** 2).sum()
            for each in (ours, peer)
        ]
        assert errors[0] <= 1.02 * errors[1], name


@pytest.mark.parametrize("preset", ["Q2_K", "Q4_K_S", "Q5_K_S"])
def test_a_column_that_outweighs_all_others_is_hit(tmp_path, source, preset):
    costs, name = np.ones(512, np.float32), b"blk.1.ffn_down.weight"
    costs[77] = 2e6
    (tmp_path / "peak.dat").write_bytes(
        struct.pack(f"<2i{len(name)}s2i", 1, len(name), name, 1, 512) + costs.tobytes()
    )
    flags = ["--pure", "--imatrix", tmp_path / "peak.dat"]
    tb_quant(source, tmp_path / "ours.gguf", preset, *flags)
    llama("quantize", *flags, source, tmp_path / "peer.gguf", preset)
    original, *rounded = (
        decoded(path)[name.decode()]
        for path in (source, tmp_path / "ours.gguf", tmp_path / "peer.gguf")
    )
    ours, peer = ((costs * (each - original) ** 2).sum() for each in rounded)
    assert ours <= 1.02 * peer


def write_skeleton(path, architecture, layers, key_heads, experts, row):
    writer = gguf.GGUFWriter(path, architecture)
    counts = {
        "block_count": layers,
        "context_length": 64,
        "embedding_length": row,
        "feed_forward_length": row,
        "attention.head_count": 8,
        "attention.head_count_kv": key_heads,
        "expert_count": experts,
        "expert_used_count": min(experts, 2),
    }
    for name, count in counts.items():
        writer.add_uint32(f"{architecture}.{name}", count)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_layer_norm_eps(1e-5)
    attention = ["qkv"] if architecture in ("falcon", "phi3") else ["q", "k", "v"]
    shapes = {f"attn_{name}": (2, row) for name in [*attention, "output"]} | {"attn_norm": (row,)}
    if experts:
        shapes |= {f"ffn_{name}_exps": (experts, 2, row) for name in ("up", "down")} | {
            "ffn_gate_inp": (experts, row)
        }
    else:
        shapes |= {"ffn_up": (2, row), "ffn_down": (2, row)}
    for name in ["token_embd", "output"][: 1 + layers % 2]:
        writer.add_tensor(f"{name}.weight", np.ones((2, row), np.float32))
    for layer in range(layers):
        for name, shape in shapes.items():
            writer.add_tensor(f"blk.{layer}.{name}.weight", np.ones(shape, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.mark.parametrize("shape", SHAPES)
def test_presets_give_the_peers_types(tmp_path, shape):
    model = tmp_path / "model.gguf"
    write_skeleton(model, *shape)
    for preset in PRESETS:
        tb_quant(model, tmp_path / "ours.gguf", preset, "--force", "--no-sync")
        llama("quantize", model, tmp_path / "peer.gguf", preset, 1)
        listings = (
            json.loads(tb_quant("inspect", tmp_path / name, "--json").stdout)
            for name in ("ours.gguf", "peer.gguf")
        )
        ours, peer = (
            [(each["name"], each["dtype"]) for each in listing["tensors"]] for listing in listings
        )
        assert len(ours) > shape[1]
        assert ours == peer, preset
