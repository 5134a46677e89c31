"""FP8 and FP4, against llm-compressor's values and transformers' results."""

import json

import pytest
import torch
import transformers
from common import assert_loads_as_decoded, build, convert_and_decode, load, tb_quant
from compressed_tensors.quantization import preset_name_to_scheme
from llmcompressor import model_free_ptq
from safetensors.torch import load_file, save_file
from tiny_models import outputs_of

SCHEMES = {"fp8": "FP8_DYNAMIC", "fp8-block": "FP8_BLOCK", "mxfp4": "MXFP4A16", "nvfp4": "NVFP4A16"}
AUTO = transformers.AutoModelForCausalLM


def tensors(folder):
    files = sorted(folder.glob("*.safetensors"))
    return {name: values for file in files for name, values in load_file(file).items()}


def error_of(folder, output):
    verdict = tb_quant("verify", folder / output, "--model", folder / "in", "--json", check=True)
    return json.loads(verdict.stdout)["overall"]["relative_error"]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
@pytest.mark.parametrize("name", SCHEMES)
def test_minmax_gives_llm_compressors_values_and_mse_less_error(name, dtype, tmp_path):
    build("llama", tmp_path / "in", dtype, intermediate_size=1152)
    weights = tensors(tmp_path / "in")
    weights["model.layers.0.mlp.up_proj.weight"][3] = 0
    save_file(weights, tmp_path / "in/model.safetensors", {"format": "pt"})
    kept = ["lm_head", "model.embed_tokens"]
    scheme = preset_name_to_scheme(SCHEMES[name], ["Linear"])
    scheme.weights.observer = "memoryless_minmax"
    model_free_ptq(tmp_path / "in", tmp_path / "peer", scheme, ignore=kept, device="cpu")
    for method in ("minmax", "mse"):
        tb_quant(tmp_path / "in", tmp_path / method, name, "--method", method, check=True)
    ours, theirs = tensors(tmp_path / "minmax"), tensors(tmp_path / "peer")
    assert {key: (values.dtype, values.shape) for key, values in ours.items()} == {
        key: (values.dtype, values.shape) for key, values in theirs.items()
    }
    for folder in ("minmax", "peer"):
        tb_quant("dequantize", tmp_path / folder, tmp_path / f"{folder}-decoded", check=True)
    ours, theirs = tensors(tmp_path / "minmax-decoded"), tensors(tmp_path / "peer-decoded")
    assert [key for key in ours if not ours[key].equal(theirs[key])] == []
    assert error_of(tmp_path, "mse") < error_of(tmp_path, "minmax") == error_of(tmp_path, "peer")
    tb_quant(tmp_path / "in", tmp_path / "default", name, check=True)
    default = "mse" if name == "nvfp4" else "minmax"
    assert error_of(tmp_path, "default") == error_of(tmp_path, default)


@pytest.mark.parametrize("name", SCHEMES)
def test_transformers_unpacks_the_same_weights(name, tmp_path):
    build("llama", tmp_path / "in", torch.bfloat16, shard_size="100KB")
    convert_and_decode(tmp_path, name)
    model, unexpected = load(AUTO, tmp_path / "out")
    results, expected = outputs_of(model), outputs_of(load(AUTO, tmp_path / "decoded")[0])
    assert not unexpected
    # FP8 rounds the activations too.
    assert (results - expected).norm() <= (0.2 if "8" in name else 0.05) * expected.norm()
    unpacked = model.state_dict()
    for key, values in tensors(tmp_path / "decoded").items():
        torch.testing.assert_close(unpacked[key].float(), values.float(), rtol=2**-7, atol=0)


def test_fused_layers_share_a_global_scale_across_shards(tmp_path):
    build("llama", tmp_path / "in", torch.bfloat16, shard_size="20KB")
    convert_and_decode(tmp_path, "nvfp4")
    source, output = tensors(tmp_path / "in"), tensors(tmp_path / "out")
    for parts in (["self_attn.q", "self_attn.k", "self_attn.v"], ["mlp.gate", "mlp.up"]):
        names = [f"model.layers.1.{part}_proj.weight" for part in parts]
        (shared,) = {output[f"{name}_global_scale"].item() for name in names}
        peak = max(source[name].abs().max().item() for name in names)
        assert shared == pytest.approx(448 * 6 / peak, rel=0.01)


@pytest.mark.parametrize("plain", ["gate", "up"])
def test_fused_layers_keep_their_own_methods(plain, tmp_path):
    build("llama", tmp_path / "in", torch.bfloat16)
    tb_quant(tmp_path / "in", tmp_path / "minmax", "nvfp4", "--method", "minmax", check=True)
    rule = f"{plain}_proj=nvfp4,minmax"
    tb_quant(tmp_path / "in", tmp_path / "mixed", "nvfp4", "--rule", rule, check=True)
    minmax, mixed = tensors(tmp_path / "minmax"), tensors(tmp_path / "mixed")
    for part in ("gate", "up"):
        name = f"model.layers.0.mlp.{part}_proj.weight_packed"
        assert mixed[name].equal(minmax[name]) == (part == plain)


def test_nvfp4_spares_the_columns_of_small_weights(tmp_path):
    build("llama", tmp_path / "in", torch.bfloat16, intermediate_size=1152)
    weights = tensors(tmp_path / "in")
    name = "model.layers.0.mlp.down_proj.weight"
    weights[name][:, ::2] /= 2
    # The same groups, but every other row has its small weights in the other columns.
    mixed = weights[name].clone()
    swap = torch.arange(1152) ^ 1
    mixed[::2] = mixed[::2, swap]
    other = name.replace(".0.", ".1.")
    save_file(weights | {other: mixed}, tmp_path / "in/model.safetensors", {"format": "pt"})
    convert_and_decode(tmp_path, "nvfp4")
    decoded = tensors(tmp_path / "decoded")
    decoded[other][::2] = decoded[other][::2, swap]
    spared, even = ((decoded[key] - weights[name])[:, ::2].square().sum() for key in (name, other))
    assert spared < 0.9 * even


@pytest.mark.parametrize(
    ("main", "ruled", "method"), [("fp8", "int4", "mse"), ("int4", "mxfp4", "minmax")]
)
def test_a_rule_takes_the_default_method_of_its_own_type(main, ruled, method, tmp_path):
    build("llama", tmp_path / "in", torch.bfloat16)
    for output, rule in {"open": ruled, "spelled": f"{ruled},{method}"}.items():
        tb_quant(tmp_path / "in", tmp_path / output, main, "--rule", f"down={rule}", check=True)
    left, right = (tmp_path / output / "model.safetensors" for output in ("open", "spelled"))
    assert left.read_bytes() == right.read_bytes()


def test_ragged_blocks_leave_the_activations_alone(tmp_path):
    build("llama", tmp_path / "in", hidden_size=192, intermediate_size=700)
    assert_loads_as_decoded(AUTO, tmp_path, "fp8-block", "--method", "mse")


def test_formats_mix(tmp_path):
    build("llama", tmp_path / "in", torch.bfloat16)
    rules = ["--rule", "down=int8", "--rule", "o_proj=mxfp4"]
    assert_loads_as_decoded(AUTO, tmp_path, "nvfp4", *rules, tolerance=0.05)


@pytest.mark.parametrize("model_type", ["mixtral", "qwen2_moe"])
@pytest.mark.parametrize("name", ["fp8", "mxfp4"])
def test_experts(name, model_type, tmp_path):
    build(model_type, tmp_path / "in", torch.bfloat16)
    assert_loads_as_decoded(AUTO, tmp_path, name)
