"""llama.cpp must give transformers' logits for a GGUF made from a checkpoint."""

import json

import gguf
import numpy as np
import pytest
import torch
from programs import last_logits, tb_quant
from safetensors.torch import load_file, save_file
from tiny import TEXT, build, edit_json

YARN = {"rope_type": "yarn", "factor": 8.0, "original_max_position_embeddings": 64}
LINEAR = {"rope_type": "linear", "factor": 4.0}
LLAMA3 = YARN | {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0}
LONG = {
    "rope_type": "longrope",
    "short_factor": [1.0, 1.1, 1.2, 1.3],
    "long_factor": [1.5, 2.0, 5.0, 9.0],
}
GEMMA = {"head_dim": 32, "query_pre_attn_scalar": 32, "sliding_window": 24, "num_hidden_layers": 6}
GRANITE = {
    "attention_multiplier": 0.2,
    "embedding_multiplier": 3.0,
    "residual_multiplier": 0.5,
    "logits_scaling": 2.0,
}
EXPERTS = {"num_local_experts": 12, "num_experts_per_tok": 3}
QWEN_EXPERTS = {
    "num_experts": 4,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 32,
    "norm_topk_prob": True,
    "head_dim": 32,
}
QWEN3_5 = {
    "num_hidden_layers": 4,
    "head_dim": 64,
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 16,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 6,
}
GEMMA4 = {
    "head_dim": 16,
    "global_head_dim": 32,
    "sliding_window": 24,
    "num_hidden_layers": 4,
    "layer_types": ["sliding_attention", "full_attention"] * 2,
    "hidden_size_per_layer_input": 0,
}
GEMMA4_SMALL = GEMMA4 | {
    "hidden_size_per_layer_input": 32,
    "vocab_size_per_layer_input": 640,
    "num_kv_shared_layers": 2,
    "use_double_wide_mlp": True,
    "final_logit_softcapping": 5.0,
}
GEMMA4_EXPERTS = GEMMA4 | {
    "enable_moe_block": True,
    "num_experts": 4,
    "top_k_experts": 2,
    "moe_intermediate_size": 32,
    "attention_k_eq_v": True,
    "num_global_key_value_heads": 1,
}
STACKED = {"saving": {"save_original_format": False}}
VISION = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
QWEN_VISION = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "depth": 1,
    "num_heads": 2,
    "out_hidden_size": 64,
}

CASES = [
    ("llama", {}),
    ("llama", {"tie_word_embeddings": True, "head_dim": 32, "saving": {"max_shard_size": "50KB"}}),
    ("llama", {"attention_bias": True, "mlp_bias": True}),
    ("llama", {"rope_parameters": LLAMA3}),
    ("llama", {"rope_parameters": LINEAR}),
    ("llama", {"rope_parameters": {"rope_type": "dynamic", "factor": 2.0}}),
    ("llama", {"rope_parameters": YARN | {"attention_factor": 1.5}}),
    ("llama", {"rope_parameters": YARN | {"mscale": 2.0, "mscale_all_dim": 1.0}}),
    ("mistral", {"sliding_window": None, "head_dim": 32}),
    ("mixtral", EXPERTS),
    ("mixtral", EXPERTS | STACKED),
    ("qwen2", {}),
    ("qwen2", {"rope_parameters": YARN}),
    ("qwen3", {"head_dim": 32, "rope_parameters": YARN}),
    ("qwen3_moe", QWEN_EXPERTS),
    ("qwen3_moe", QWEN_EXPERTS | STACKED | {"rope_parameters": LINEAR}),
    ("gemma2", GEMMA | {"attn_logit_softcapping": 3.0, "final_logit_softcapping": 5.0}),
    ("gemma2", GEMMA | {"rope_parameters": LINEAR, "sliding_window_pattern": 3}),
    ("gemma2", GEMMA | {"rope_parameters": YARN}),
    ("gemma3_text", GEMMA),
    (
        "gemma3_text",
        GEMMA | {"sliding_window_pattern": 3, "rope_scaling": LINEAR, "tie_word_embeddings": False},
    ),
    ("gemma3_text", GEMMA | {"wrapper": ("gemma3", {"vision_config": VISION})}),
    ("phi3", {}),
    (
        "phi3",
        {
            "rope_parameters": LONG,
            "partial_rotary_factor": 0.5,
            "original_max_position_embeddings": 64,
        },
    ),
    ("granite", GRANITE | {"attention_bias": True, "mlp_bias": True}),
    ("granite", {"rope_parameters": YARN}),
    ("granitemoe", GRANITE | EXPERTS | {"attention_bias": True}),
    ("granitemoe", EXPERTS | STACKED),
    ("qwen3_5_text", QWEN3_5),
    ("qwen3_5_text", QWEN3_5 | {"full_attention_interval": 2, "rope_parameters": YARN}),
    ("qwen3_5_text", QWEN3_5 | {"wrapper": ("qwen3_5", {"vision_config": QWEN_VISION})}),
    ("gemma4_text", GEMMA4_SMALL),
    ("gemma4_text", GEMMA4_EXPERTS),
    ("gemma4_text", GEMMA4_SMALL | {"wrapper": ("gemma4", {"vision_config": VISION})}),
]


def assert_same_logits(folder, auto):
    output = folder.with_suffix(".gguf")
    log = tb_quant(folder, output, "f32").stderr
    ids, actual = last_logits(output, TEXT)
    assert len(ids) > 64, "The text must outrun every window and original length."
    with torch.no_grad():
        model = auto.from_pretrained(folder, attn_implementation="eager")
        expected = model(torch.tensor([ids])).logits[0, -1].numpy()
    # llama.cpp takes GELU from a table of FP16 numbers.
    bound = 5e-3 if "gemma" in model.config.model_type else 2e-4
    assert np.linalg.norm(actual - expected) < bound * np.linalg.norm(expected)
    return log


@pytest.mark.parametrize(("model_type", "settings"), CASES)
def test_logits(tmp_path, model_type, settings):
    folder = tmp_path / "model"
    log = assert_same_logits(folder, build(folder, model_type, **json.loads(json.dumps(settings))))
    assert ("text model only" in log) == ("wrapper" in settings)
    assert ("left out" in log) == ("wrapper" in settings)
    tb_quant(folder, tmp_path / "small.gguf", "q8_0")
    tb_quant("verify", tmp_path / "small.gguf", "--model", folder)
    assert np.isfinite(last_logits(tmp_path / "small.gguf", "Hello")[1]).all()


@pytest.mark.parametrize(
    ("model_type", "settings", "older"),
    [
        ("llama", {}, {"rope_theta": 500.0, "rope_scaling": LLAMA3}),
        ("llama", {}, {"rope_scaling": {"type": "linear", "factor": 2.0}}),
        ("qwen2", {}, {"rope_scaling": {"type": "yarn", "factor": 4.0}, "sliding_window": 8}),
        ("mixtral", {}, {}),
        (
            "phi3",
            {},
            {
                "rope_scaling": LONG | {"rope_type": "yarn"},
                "partial_rotary_factor": 0.5,
                "original_max_position_embeddings": 64,
            },
        ),
        ("gemma3_text", GEMMA, {}),
        (
            "gemma3_text",
            GEMMA,
            {"rope_theta": 900.0, "rope_local_base_freq": 50.0, "rope_scaling": LINEAR},
        ),
        ("qwen3_5_text", QWEN3_5, {}),
        (
            "gemma4_text",
            GEMMA4_EXPERTS,
            {
                "global_head_dim": 32,
                "num_global_key_value_heads": 1,
                "layer_types": GEMMA4["layer_types"],
            },
        ),
    ],
)
def test_older_spellings_and_defaults(tmp_path, model_type, settings, older):
    folder = tmp_path / "model"
    auto = build(folder, model_type, **settings)
    left_out = [
        "rope_parameters",
        "rms_norm_eps",
        "tie_word_embeddings",
        "layer_types",
        "per_layer_config",
        "num_local_experts",
        "hidden_act",
        "use_sliding_window",
        "partial_rotary_factor",
    ]
    edit_json(folder / "config.json", *left_out)
    edit_json(folder / "config.json", **older)
    assert_same_logits(folder, auto)


@pytest.mark.parametrize(
    ("model_type", "settings", "key", "value"),
    [
        ("mistral", {}, "sliding_window", 64),
        ("phi3", {}, "sliding_window", 64),
        ("llama", {}, "hidden_act", "gelu"),
        ("llama", {}, "rope_parameters", YARN | {"beta_fast": 16}),
        ("qwen2", {}, "rope_parameters", LLAMA3),
        ("qwen3", {}, "attention_bias", True),
        ("qwen3_moe", QWEN_EXPERTS, "norm_topk_prob", False),
        ("gemma2", GEMMA, "query_pre_attn_scalar", 64),
        ("gemma2", GEMMA, "tie_word_embeddings", False),
        ("gemma3_text", GEMMA, "use_bidirectional_attention", True),
        ("gemma3_text", GEMMA, "layer_types", ["full_attention"] * 6),
        ("qwen3_5_text", QWEN3_5, "layer_types", ["linear_attention"] * 4),
    ],
)
def test_what_gguf_cannot_express_is_refused(tmp_path, model_type, settings, key, value):
    build(tmp_path / "model", model_type, **settings)
    edit_json(tmp_path / "model" / "config.json", **{key: value})
    done = tb_quant(tmp_path / "model", tmp_path / "model.gguf", check=False)
    assert done.returncode == 1
    assert "GGUF cannot express" in done.stderr
    assert not (tmp_path / "model.gguf").exists()


def test_a_missing_expert_is_named(tmp_path):
    build(tmp_path, "mixtral")
    weights = load_file(tmp_path / "model.safetensors")
    del weights["model.layers.1.block_sparse_moe.experts.5.w3.weight"]
    save_file(weights, tmp_path / "model.safetensors")
    assert (
        "layers.1.block_sparse_moe.experts.5.w3.weight' is missing"
        in tb_quant(tmp_path, tmp_path / "a.gguf", check=False).stderr
    )


def test_one_step_gives_the_tensors_of_two(tmp_path):
    folder = tmp_path / "model"
    build(folder, "mixtral", hidden_size=256, intermediate_size=256)
    weights = load_file(folder / "model.safetensors")
    save_file(
        {name: values.bfloat16() for name, values in weights.items()}, folder / "model.safetensors"
    )
    tb_quant(folder, tmp_path / "one.gguf")
    tb_quant(folder, tmp_path / "whole.gguf", "bf16")
    tb_quant(tmp_path / "whole.gguf", tmp_path / "two.gguf")
    one, two = (
        [
            (each.name, each.tensor_type, each.data.tobytes())
            for each in gguf.GGUFReader(tmp_path / name).tensors
        ]
        for name in ("one.gguf", "two.gguf")
    )
    assert one == two
