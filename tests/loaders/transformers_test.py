"""Loads converted checkpoints in real transformers. Run by scripts/test-transformers."""

import json
import re

import pytest
import torch
import transformers
from common import SUPPORTED, assert_loads_as_decoded, build, tb_quant
from safetensors.torch import load_file, save_file
from tiny_models import auto_class, tiny_model

GEMMA4_EXPERTS = {
    "enable_moe_block": True,
    "num_experts": 4,
    "top_k_experts": 2,
    "moe_intermediate_size": 32,
    "attention_k_eq_v": True,
    "num_global_key_value_heads": 1,
}


def test_the_manual_lists_exactly_the_supported_types(tmp_path):
    for model_type in transformers.CONFIG_MAPPING:
        folder = tmp_path / "in" / model_type
        folder.mkdir(parents=True)
        (folder / "config.json").write_text(json.dumps({"model_type": model_type}))
        save_file({"weight": torch.zeros(1)}, folder / "model.safetensors")
    report = tmp_path / "report.json"
    tb_quant("batch", tmp_path / "in", tmp_path / "out", "--dry-run", "--report", report)
    outcomes = json.loads(report.read_text())["models"]
    known = [each["model"] for each in outcomes if "is not supported" not in each["message"]]
    assert known == sorted(SUPPORTED)
    assert len(known) >= 60


@pytest.mark.parametrize("model_type", SUPPORTED)
@pytest.mark.parametrize("flags", ["", "--dtype int8 --group-size row --rule .=int8"])
def test_supported_types(model_type, flags, tmp_path):
    build(model_type, tmp_path / "in", **{"tie_word_embeddings": False} if flags else {})
    if model_type == "modernbert":
        assert "use --dtype fp8" in tb_quant(tmp_path / "in", tmp_path / "out").stderr
        flags = "fp8"
    assert_loads_as_decoded(auto_class(model_type), tmp_path, *flags.split())


@pytest.mark.parametrize(
    ("model_type", "settings"),
    [
        ("llava", {"text_type": "mistral"}),
        ("llava", {"text_type": "qwen2"}),
        ("mistral3", {"text_type": "ministral3"}),
        ("gemma4", GEMMA4_EXPERTS),
        ("deepseek_v3", {"q_lora_rank": None}),
        ("qwen3_moe", {"mlp_only_layers": [0]}),
    ],
)
def test_variants(model_type, settings, tmp_path):
    build(model_type, tmp_path / "in", **settings)
    assert_loads_as_decoded(auto_class(model_type), tmp_path)


@pytest.mark.parametrize("model_type", ["qwen3_5_moe", "qwen3_moe", "llava", "qwen2_5_vl"])
def test_weights_saved_as_transformers_holds_them(model_type, tmp_path):
    tiny_model(model_type).save_pretrained(tmp_path / "in", save_original_format=False)
    assert_loads_as_decoded(auto_class(model_type), tmp_path)


@pytest.mark.parametrize("model_type", ["llava", "qwen3_5_moe", "mixtral"])
def test_routers_and_towers_stay_and_a_rule_reaches_an_untied_head(model_type, tmp_path):
    build(model_type, tmp_path / "in", tie_word_embeddings=False)
    for rule, has_head in (("proj|w[123]=int4", False), (".=int4", True)):
        tb_quant(tmp_path / "in", tmp_path / "out", "--rule", rule, check=True)
        packed = [
            name for name in load_file(tmp_path / "out/model.safetensors") if "packed" in name
        ]
        assert not [name for name in packed if re.search(r"vis|projector|gate\.", name)]
        assert any("lm_head" in name for name in packed) == has_head


def test_shared_experts_may_have_a_scheme_of_their_own(tmp_path):
    build("deepseek_v3", tmp_path / "in")
    assert_loads_as_decoded(auto_class("llama"), tmp_path, "--rule", r"\.experts=int8")


@pytest.mark.parametrize(
    ("flags", "way_out"),
    [
        ("--scheme asymmetric", "symmetric"),
        ("--dtype nvfp4", "mxfp4"),
        ("--dtype fp8-block", "use fp8"),
        (r"--rule experts\.1\.=keep", "int8"),
        (r"--rule experts=keep", "int8"),
        (r"--rule 0.mlp.experts=int8", "same settings"),
    ],
)
def test_recipes_that_experts_cannot_take(flags, way_out, tmp_path):
    build("qwen3_moe", tmp_path / "in")
    done = tb_quant(tmp_path / "in", tmp_path / "out", *flags.split())
    assert done.returncode == 1 and way_out in done.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("model_type", "dropped"),
    [
        ("mixtral", r"1\.block_sparse_moe\.experts\.3\.w2"),
        ("qwen3_5", r"linear_attn\.out_proj"),
        ("gemma3", "vision_tower"),
        ("vit", r"1\.attention\.attention\.key\.bias"),
    ],
)
def test_incomplete_sources(model_type, dropped, tmp_path):
    build(model_type, tmp_path / "in")
    path = tmp_path / "in/model.safetensors"
    kept = {
        name: each.clone() for name, each in load_file(path).items() if not re.search(dropped, name)
    }
    save_file(kept, path, {"format": "pt"})
    assert "is missing" in tb_quant(tmp_path / "in", tmp_path / "out").stderr


def test_groups_that_two_gpus_cannot_share_are_noted(tmp_path):
    build("llama", tmp_path / "in", intermediate_size=384)
    for flags, is_noted in (([], True), (["--group-size", 64], False)):
        said = tb_quant(tmp_path / "in", tmp_path / "out", *flags, check=True).stderr
        assert ("two GPUs; integers with --group-size 64 can" in said) == is_noted


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize(
    "flags",
    [
        "--method minmax --group-size 32",
        "--scheme asymmetric",
        "--dtype int8",
        "--group-size row",
        r"--rule \.0\.mlp=keep --rule down=int8,group=row,asymmetric",
    ],
)
def test_recipes_on_tied_and_sharded_models(dtype, flags, tmp_path):
    build("llama", tmp_path / "in", dtype, shard_size="200KB", tie_word_embeddings=True)
    assert_loads_as_decoded(auto_class("llama"), tmp_path, *flags.split())


@pytest.mark.parametrize("flags", ["", "--scheme asymmetric", "--dtype int8 --scheme asymmetric"])
def test_sizes_that_fill_no_word(flags, tmp_path):
    build("llama", tmp_path / "in", hidden_size=100, intermediate_size=131)
    assert_loads_as_decoded(auto_class("llama"), tmp_path, *flags.split())


@pytest.mark.parametrize("model_type", ["llama", "bert"])
def test_a_base_model_from_a_checkpoint_with_a_head(model_type, tmp_path):
    build(model_type, tmp_path / "in", auto=transformers.AutoModelForSequenceClassification)
    assert_loads_as_decoded(transformers.AutoModel, tmp_path)


def test_names_without_the_base_models_prefix(tmp_path):
    build("opt", tmp_path / "in")
    path = tmp_path / "in/model.safetensors"
    tensors = {
        name.removeprefix("model."): tensor.clone() for name, tensor in load_file(path).items()
    }
    save_file(tensors, path, {"format": "pt"})
    assert_loads_as_decoded(auto_class("opt"), tmp_path)


@pytest.mark.parametrize(
    ("model_type", "reason"),
    [
        ("gpt2", "Conv1D"),
        ("t5", ".weight"),
        ("granitemoe", "its experts"),
        ("falcon_mamba", "untested"),
    ],
)
def test_refused_types(model_type, reason, tmp_path):
    build(model_type, tmp_path / "in")
    done = tb_quant("--model", tmp_path / "in", "--output", tmp_path / "out")
    assert done.returncode == 1 and reason in done.stderr
    assert not (tmp_path / "out").exists()
