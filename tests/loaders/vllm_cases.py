"""Writes each case's output and its dequantized twin, for vllm_check.py."""

import sys
from pathlib import Path

import torch
import transformers
from common import SUPPORTED, build, convert_and_decode
from tiny import byte_level
from tiny_models import auto_class

RECIPES = [
    "llama,--scheme,asymmetric",
    "llama,--group-size,row",
    "llama,--rule,lm_head=int4",
    "llama,--method,calibrated,--calibration-tokens,1024",
    *(f"llama,{dtype}" for dtype in ("int8", "fp8", "fp8-block", "mxfp4", "nvfp4")),
    *(f"qwen3_moe,{dtype}" for dtype in ("int8", "fp8", "mxfp4")),
]

transformers.logging.disable_progress_bar()
for case in sys.argv[2:] or RECIPES + SUPPORTED:
    model_type, *flags = case.split(",")
    is_encoder = auto_class(model_type) is transformers.AutoModelForMaskedLM
    folder = Path(sys.argv[1]) / case
    auto = transformers.AutoModel if is_encoder else None
    whole_blocks = {"num_key_value_heads": 4} if "fp8-block" in flags else {}
    build(model_type, folder / "in", torch.bfloat16, auto, **whole_blocks)
    if is_encoder:
        byte_level().save_pretrained(folder / "in")  # vLLM wants one, even for ids.
    convert_and_decode(folder, *["fp8"] if model_type == "modernbert" else flags)
