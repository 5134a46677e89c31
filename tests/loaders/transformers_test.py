"""Loads converted checkpoints in real transformers. Run by scripts/test-transformers."""

import os
import re
import subprocess

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

BINARY = os.environ["TB_QUANT"]
TOKENS = torch.arange(3, 27).reshape(2, 12)
SIZES = {
    "vocab_size": 96,
    "hidden_size": 128,
    "intermediate_size": 192,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 32,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "initializer_range": 0.1,
}
OTHER_SIZES = {
    "opt": {"ffn_dim": 192, "word_embed_proj_dim": 64, "init_std": 0.1},
    "t5": {"d_ff": 192, "d_kv": 32, "num_decoder_layers": 2, "decoder_start_token_id": 0},
}
SUPPORTED = [
    "llama",
    "mistral",
    "qwen2",
    "qwen3",
    "gemma2",
    "phi3",
    "opt",
    "bert",
    "roberta",
    "xlm-roberta",
    "cohere",
    "gemma",
    "gemma3_text",
    "granite",
    "olmo2",
    "smollm3",
    "stablelm",
]
CLASSES = dict.fromkeys(["bert", "roberta", "xlm-roberta"], "AutoModelForMaskedLM") | {
    "t5": "AutoModelForSeq2SeqLM"
}


def auto_class(model_type):
    return getattr(transformers, CLASSES.get(model_type, "AutoModelForCausalLM"))


def build(model_type, folder, dtype=torch.float32, auto=None, shard_size="1GB", **settings):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(
        model_type, **SIZES | OTHER_SIZES.get(model_type, {}) | settings
    )
    model = (auto or auto_class(model_type)).from_config(config).to(dtype)
    model.save_pretrained(folder, max_shard_size=shard_size)


def tb_quant(*words):
    return subprocess.run([BINARY, *map(str, words)], capture_output=True, text=True, check=False)


def outputs_of(auto, folder):
    model, report = auto.from_pretrained(folder, dtype="auto", output_loading_info=True)
    assert not report["missing_keys"] and not report["mismatched_keys"]
    with torch.no_grad():
        return model.eval()(TOKENS)[0]


def assert_loads_as_decoded(auto, folder, *flags):
    for words in (
        ["--model", folder / "in", "--output", folder / "out", *flags],
        ["dequantize", "--model", folder / "out", "--output", folder / "decoded"],
    ):
        done = tb_quant(*words)
        assert done.returncode == 0, done.stderr
    loaded = outputs_of(auto, folder / "out")
    torch.testing.assert_close(loaded, outputs_of(auto, folder / "decoded"), rtol=1e-5, atol=1e-5)
    original = outputs_of(auto, folder / "in").float()
    # Wrong weights give an error of 1 or more.
    bound = 0.05 if "int8" in flags else 0.55
    assert 0 < (loaded.float() - original).norm() < bound * original.norm()


def test_every_supported_type_is_tested(tmp_path):
    build("gpt2", tmp_path / "in")
    message = tb_quant("--model", tmp_path / "in", "--output", tmp_path / "out").stderr
    assert re.findall("supported types are (.*)", message) == [", ".join(sorted(SUPPORTED))]


@pytest.mark.parametrize("model_type", SUPPORTED)
@pytest.mark.parametrize("flags", ["", "--dtype int8 --scheme asymmetric --group-size row"])
def test_supported_types(model_type, flags, tmp_path):
    build(model_type, tmp_path / "in")
    assert_loads_as_decoded(auto_class(model_type), tmp_path, *flags.split())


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
        ("mixtral", "mixture of experts"),
        ("falcon_mamba", "untested"),
    ],
)
def test_refused_types(model_type, reason, tmp_path):
    build(model_type, tmp_path / "in")
    done = tb_quant("--model", tmp_path / "in", "--output", tmp_path / "out")
    assert done.returncode == 1 and reason in done.stderr
    assert not (tmp_path / "out").exists()
