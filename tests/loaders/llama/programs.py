"""Runs tb-quant and llama.cpp's programs."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np


def run(program, *words, check=True):
    done = subprocess.run(
        [program, *map(str, words)], capture_output=True, text=True, errors="replace", check=False
    )
    assert not check or done.returncode == 0, done.stderr[-3000:]
    return done


def tb_quant(*words, check=True):
    return run(os.environ["TB_QUANT"], *words, check=check)


def llama(name, *words):
    return run(Path(os.environ["LLAMA_PREFIX"]) / "bin" / f"llama-{name}", *words)


def token_ids(model, text):
    return json.loads(
        llama("tokenize", "-m", model, "--ids", "--no-escape", "--log-disable", "-p", text).stdout
    )


def last_logits(model, text):
    """The text's ids, and the logits after them."""
    with tempfile.TemporaryDirectory() as folder:
        exactly = ["-ctk", "f32", "-ctv", "f32", "-fa", "off", "-t", 1, "-c", 512, "-fit", "off"]
        llama(
            "debug",
            "-m",
            model,
            "-p",
            text,
            "--save-logits",
            "--logits-output-dir",
            folder,
            *exactly,
        )
        files = {path.name.endswith("tokens.bin"): path for path in Path(folder).glob("*.bin")}
        return np.fromfile(files[True], np.int32).tolist(), np.fromfile(files[False], np.float32)
