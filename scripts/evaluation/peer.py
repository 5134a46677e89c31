"""llm-compressor's data-free quantization as a command. Prints the seconds after its imports."""

import json
import sys
import time

from compressed_tensors.quantization import (
    QuantizationArgs,
    QuantizationScheme,
    preset_name_to_scheme,
)
from llmcompressor import model_free_ptq


def main() -> None:
    job = json.loads(sys.argv[1])
    scheme = QuantizationScheme(targets=["Linear"], weights=QuantizationArgs(**job["weights"]))
    if job["preset"]:
        scheme = preset_name_to_scheme(job["preset"], ["Linear"])
    if not job["searches"]:
        scheme.weights.observer = "memoryless_minmax"
    start = time.perf_counter()
    model_free_ptq(
        job["model"],
        job["output"],
        scheme,
        ignore=job["ignore"],
        max_workers=job["threads"],
        device="cpu",
    )
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main()
