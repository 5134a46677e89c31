"""tb-quant's own forward pass and its evaluate command, against transformers."""

import json
import subprocess
from pathlib import Path

import pytest
import torch
import transformers
from common import BINARY, assert_loads_as_decoded, tb_quant
from families_test import CASES as GGUF_CASES
from families_test import GEMMA, YARN
from safetensors.torch import load_file, save_file
from tiny import build

RUNNABLE = {"llama", "mistral", "qwen2", "qwen3", "gemma2", "gemma3_text", "phi3", "granite"}
AUTO = transformers.AutoModelForCausalLM
WINDOWS = {"use_sliding_window": True, "sliding_window": 20, "max_window_layers": 1}
CASES = [case for case in GGUF_CASES if case[0] in RUNNABLE and "wrapper" not in case[1]] + [
    ("mistral", {"sliding_window": 20}),
    ("phi3", {"sliding_window": 20}),
    ("qwen2", WINDOWS),
    ("qwen3", WINDOWS | {"head_dim": 32, "attention_bias": True}),
    ("qwen3", {"head_dim": 24, "rope_parameters": YARN | {"beta_fast": 8, "truncate": False}}),
    ("gemma2", GEMMA | {"query_pre_attn_scalar": 7, "attn_logit_softcapping": None}),
    ("gemma3_text", GEMMA | {"rope_scaling": YARN, "final_logit_softcapping": 4.0}),
]


def write_tokens(folder, lengths):
    generator = torch.Generator().manual_seed(1)
    sequences = [torch.randint(640, (length,), generator=generator) for length in lengths]
    lines = [json.dumps({"input_ids": ids.tolist()}) for ids in sequences]
    (folder / "tokens.jsonl").write_text("\n".join(lines))
    return sequences


def logits_of(folder, sequences):
    model = AUTO.from_pretrained(folder, attn_implementation="eager")
    with torch.no_grad():
        return [model(ids[None]).logits[0] for ids in sequences]


def evaluation(folder, output, *flags):
    done = tb_quant("evaluate", folder / output, "--model", folder / "in", "--json", *flags)
    return json.loads(done.stdout)


@pytest.mark.parametrize(("model_type", "settings"), CASES)
def test_logits(model_type, settings, tmp_path):
    build(tmp_path / "in", model_type, **settings)
    longest = settings.get("original_max_position_embeddings", 150)
    expected = torch.cat(logits_of(tmp_path / "in", write_tokens(tmp_path, [longest, 1, 37])))
    command = [Path(BINARY).with_name("tbq-logits"), tmp_path / "in", tmp_path / "tokens.jsonl"]
    printed = bytearray(subprocess.check_output(command))
    found = torch.frombuffer(printed, dtype=torch.float32).reshape(expected.shape)
    assert (found - expected).norm() < 1e-5 * expected.norm()


@pytest.mark.parametrize("model_type", sorted(RUNNABLE))
def test_calibrated_outputs_load_and_evaluate_agrees(model_type, tmp_path):
    settings = next(settings for name, settings in CASES if name == model_type)
    build(tmp_path / "in", model_type, **settings)
    sequences = write_tokens(tmp_path, [200, 100])
    tokens = ["--tokens", tmp_path / "tokens.jsonl"]
    flags = ["--method", "calibrated", "--calibration-tokens", 4096]
    assert_loads_as_decoded(AUTO, tmp_path, *flags)

    source, output = (
        torch.cat([logits[:-1] for logits in logits_of(tmp_path / name, sequences)]).log_softmax(-1)
        for name in ("in", "out")
    )
    answers = torch.cat([ids[1:] for ids in sequences])[:, None]
    divergences = (source.exp() * (source - output)).sum(-1)
    expected = {
        "kl": divergences.mean(),
        "kl_standard_error": divergences.std() / len(answers) ** 0.5,
        "same_top_token": (source.argmax(-1) == output.argmax(-1)).float().mean(),
        "perplexity": (-output.gather(1, answers).mean()).exp(),
        "source_perplexity": (-source.gather(1, answers).mean()).exp(),
    }
    found = evaluation(tmp_path, "out", *tokens)
    for key, value in expected.items():
        assert found[key] == pytest.approx(value.item(), rel=1e-3), key

    for name, more in (("quick.gguf", []), ("slow.gguf", flags)):
        tb_quant(tmp_path / "in", tmp_path / name, "q4_0", *more, check=True)
    quick, slow = (
        evaluation(tmp_path, name, *tokens)["kl"] for name in ("quick.gguf", "slow.gguf")
    )
    assert slow < quick < 0.1


def test_a_head_that_the_gguf_leaves_out(tmp_path):
    build(tmp_path / "in", "gemma2", **GEMMA)
    path = tmp_path / "in/model.safetensors"
    weights = {name: each.clone() for name, each in load_file(path).items()}
    weights["lm_head.weight"] = weights["model.embed_tokens.weight"].clone()
    save_file(weights, path, {"format": "pt"})
    tb_quant(tmp_path / "in", tmp_path / "out.gguf", "f32", check=True)
    assert evaluation(tmp_path, "out.gguf")["kl"] < 1e-6


@pytest.mark.parametrize("case", [("llama", {}), ("qwen2", WINDOWS), ("gemma3_text", GEMMA)])
def test_sampled_text_follows_the_model(case, tmp_path):
    """A model that is nearly sure of each next token finds only its own text likely."""
    build(tmp_path / "in", case[0], **case[1] | {"tie_word_embeddings": False})
    model = AUTO.from_pretrained(tmp_path / "in")
    model.lm_head.weight.data *= 30
    model.save_pretrained(tmp_path / "in")
    assert evaluation(tmp_path, "in")["source_perplexity"] < 2
