"""tb-quant and llm-compressor, given the same bits, group size and layers."""

import json
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path


def output_of(*command: object) -> str:
    done = subprocess.run(
        [str(word) for word in command], capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise SystemExit(done.stderr[-3000:])
    return done.stdout


@dataclass
class Recipe:
    binary: Path
    model: Path
    dtype: str
    scheme: str
    group_size: int
    threads: int

    def run_ours(self, output: Path, *flags: str) -> float:
        start = time.perf_counter()
        output_of(
            self.binary,
            "--model",
            self.model,
            "--output",
            output,
            "--dtype",
            self.dtype,
            "--scheme",
            self.scheme,
            "--group-size",
            self.group_size,
            "--threads",
            self.threads,
            "--no-sync",
            *flags,
        )
        return time.perf_counter() - start

    def run_peer(self, output: Path, ours: Path) -> tuple[float, float]:
        """Quantizes the same layers as `ours`. Returns seconds with and without start-up."""
        tensors = json.loads(output_of(self.binary, "inspect", ours, "--json"))["tensors"]
        kept = {
            tensor["name"].removesuffix(".weight")
            for tensor in tensors
            if tensor["scheme"] is None and tensor["name"].endswith(".weight")
        }
        job = {
            "model": str(self.model),
            "output": str(output),
            "threads": self.threads,
            "ignore": sorted(kept | {"lm_head", "cls.predictions.decoder", "lm_head.decoder"}),
            "weights": {
                "num_bits": int(self.dtype[3:]),
                "type": "int",
                "strategy": "group",
                "symmetric": self.scheme == "symmetric",
                "group_size": self.group_size,
            },
        }
        start = time.perf_counter()
        printed = output_of(sys.executable, Path(__file__).with_name("peer.py"), json.dumps(job))
        return time.perf_counter() - start, float(printed.splitlines()[-1])
