"""llm-compressor's best calibrated recipe as a command. Prints the seconds after its imports."""

import json
import sys
import time
from pathlib import Path

import datasets
import torch
import transformers
from compressed_tensors.quantization import QuantizationArgs, QuantizationScheme
from llmcompressor import oneshot
from llmcompressor.modifiers.gptq import GPTQModifier


def main() -> None:
    job = json.loads(sys.argv[1])
    torch.set_num_threads(job["threads"])
    weights = QuantizationArgs(**job["weights"], observer="imatrix_mse")
    scheme = QuantizationScheme(targets=["Linear"], weights=weights)
    lines = [json.loads(line) for line in Path(job["tokens"]).read_text().splitlines()]
    for line in lines:
        line["attention_mask"] = [1] * len(line["input_ids"])
    # Its faster precision on this CPU.
    dtype = torch.bfloat16 if "bf16" in Path("/proc/cpuinfo").read_text() else torch.float32
    start = time.perf_counter()
    model = transformers.AutoModelForCausalLM.from_pretrained(job["model"], dtype=dtype)
    oneshot(
        model=model,
        dataset=datasets.Dataset.from_list(lines),
        num_calibration_samples=len(lines),
        recipe=GPTQModifier(config_groups={"group_0": scheme}, ignore=job["ignore"]),
        output_dir=job["output"],
    )
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main()
