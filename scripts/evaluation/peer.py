"""llm-compressor's data-free quantization as a command. Prints the seconds after its imports."""

import json
import sys
import time

from compressed_tensors.quantization import QuantizationArgs, QuantizationScheme
from llmcompressor import model_free_ptq


def main() -> None:
    job = json.loads(sys.argv[1])
    scheme = QuantizationScheme(targets=["Linear"], weights=QuantizationArgs(**job["weights"]))
    start = time.perf_counter()
    model_free_ptq(
        job["model"],
        job["output"],
        job["preset"] or scheme,
        ignore=job["ignore"],
        max_workers=job["threads"],
        device="cpu",
    )
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main()
