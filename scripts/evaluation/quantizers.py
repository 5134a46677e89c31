"""tb-quant and llm-compressor, given the same type, group size and layers."""

import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

FLOAT_SCHEMES = {
    "fp8": "FP8_DYNAMIC",
    "fp8-block": "FP8_BLOCK",
    "mxfp4": "MXFP4A16",
    "nvfp4": "NVFP4A16",
}


@dataclass
class Run:
    printed: str
    seconds: float
    mebibytes: float


def run(*command: object) -> Run:
    start = time.perf_counter()
    with tempfile.NamedTemporaryFile("r") as peak:
        words = ["time", "--format=%M", f"--output={peak.name}", *map(str, command)]
        done = subprocess.run(words, capture_output=True, text=True, check=False)
        if done.returncode:
            raise SystemExit(done.stderr[-3000:])
        return Run(done.stdout, time.perf_counter() - start, int(peak.read()) / 1024)


@dataclass
class Recipe:
    binary: Path
    model: Path
    threads: int
    group_size: int
    dtype: str
    scheme: str = "symmetric"

    def __str__(self) -> str:
        is_float = self.dtype in FLOAT_SCHEMES
        return self.dtype if is_float else f"{self.dtype}, {self.scheme}, {self.group_size}"

    def run_ours(self, output: Path, *flags: object) -> Run:
        if self.dtype not in FLOAT_SCHEMES:
            flags += ("--scheme", self.scheme, "--group-size", self.group_size)
        usual = ("--threads", self.threads, "--no-sync", "--force")
        return run(self.binary, self.model, output, self.dtype, *usual, *flags)

    def run_peer(
        self, output: Path, ours: Path, tokens: Path | None = None, searches: bool = False
    ) -> Run:
        """Quantizes the same layers as `ours`, by GPTQ if given tokens. Start-up is not timed.

        Left to itself the peer searches for FP4's scales, which is far slower than rounding.
        """
        tensors = json.loads(run(self.binary, "inspect", ours, "--json").printed)["tensors"]
        kept = {
            tensor["name"].removesuffix(".weight")
            for tensor in tensors
            if tensor["scheme"] is None and tensor["name"].endswith(".weight")
        }
        job = {
            "model": str(self.model),
            "output": str(output),
            "threads": self.threads,
            "tokens": str(tokens),
            "searches": searches,
            "ignore": sorted(kept | {"lm_head", "cls.predictions.decoder", "lm_head.decoder"}),
            "preset": FLOAT_SCHEMES.get(self.dtype),
            "weights": {
                "num_bits": 4 if "4" in self.dtype else 8,
                "type": "int",
                "strategy": "group",
                "symmetric": self.scheme == "symmetric",
                "group_size": self.group_size,
            },
        }
        script = Path(__file__).with_name("gptq_peer.py" if tokens else "peer.py")
        done = run(sys.executable, script, json.dumps(job))
        return Run(done.printed, float(done.printed.splitlines()[-1]), done.mebibytes)
