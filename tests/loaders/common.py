"""Builds tiny checkpoints, converts them, and loads the results in transformers."""

import json
import os
import re
import subprocess
from pathlib import Path

import torch
from tiny_models import outputs_of, tiny_model

BINARY = os.environ["TB_QUANT"]
MANUAL = (Path(__file__).parents[2] / "docs/checkpoints.md").read_text()
SUPPORTED = re.findall(r"`([\w-]+)`", re.search(r"(?s)\n\| Generators.*?\n\n", MANUAL)[0])


def build(model_type, folder, dtype=torch.float32, auto=None, shard_size="1GB", **settings):
    tiny_model(model_type, auto, **settings).to(dtype).save_pretrained(
        folder, max_shard_size=shard_size
    )


def tb_quant(*words, check=False):
    done = subprocess.run([BINARY, *map(str, words)], capture_output=True, text=True, check=False)
    assert not check or done.returncode == 0, done.stderr
    return done


def load(auto, folder, **options):
    model, report = auto.from_pretrained(folder, dtype="auto", output_loading_info=True, **options)
    assert not report["missing_keys"] and not report["mismatched_keys"]
    return model, set(report["unexpected_keys"])


def convert_and_decode(folder, *flags):
    tb_quant(folder / "in", folder / "out", *flags, check=True)
    tb_quant("verify", folder / "out", "--model", folder / "in", check=True)
    tb_quant("dequantize", folder / "out", folder / "decoded", check=True)


def drop_activations(folder):
    """Then FP8 gives exactly what its decoded weights give."""
    config = json.loads((folder / "config.json").read_text())
    for group in config["quantization_config"]["config_groups"].values():
        group.pop("input_activations", None)
    (folder / "config.json").write_text(json.dumps(config))


def assert_loads_as_decoded(auto, folder, *flags, tolerance=1e-5):
    convert_and_decode(folder, *flags)
    if "fp8" in flags:
        drop_activations(folder / "out")
    (loaded, unexpected), (decoded, _), (original, usual) = (
        load(auto, folder / name) for name in ("out", "decoded", "in")
    )
    assert unexpected == usual
    loaded, decoded, original = (outputs_of(model).float() for model in (loaded, decoded, original))
    assert (loaded - decoded).norm() <= tolerance * decoded.norm()
    # Wrong weights give an error of 1 or more.
    bound = 0.2 if "int8" in flags else 0.75
    assert 0 < (loaded - original).norm() < bound * original.norm()
