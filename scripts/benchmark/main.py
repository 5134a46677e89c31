"""Races tb-quant against llama-quantize and against the bare I/O, on generated models."""

import argparse
import tempfile
from pathlib import Path

from suites import EXTRA_SUITES, SUITES
from workbench import Workbench


def main() -> None:
    known = SUITES | EXTRA_SUITES
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument(
        "suites",
        nargs="*",
        default=list(SUITES),
        metavar="SUITE",
        help=f"any of {', '.join(known)} (default: all but huge)",
    )
    parser.add_argument("--gigabytes", type=float, default=2, help="the FP32 model's size")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--runs", type=int, default=7, help="timed runs of each contender")
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--llama-quantize", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--scratch", type=Path, help="a folder on the disk to measure")
    parser.add_argument("--chart", type=Path, help="where to draw the headline")
    parser.add_argument(
        "--free-gigabytes", type=float, help="occupy the rest of the memory, for cold and huge"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(known):
        parser.error(f"unknown suites: {', '.join(sorted(unknown))}")
    with tempfile.TemporaryDirectory(dir=arguments.scratch or arguments.build) as folder:
        bench = Workbench(
            arguments.build / "bin",
            arguments.llama_quantize,
            Path(folder),
            int(arguments.gigabytes * 1e9),
            arguments.threads,
            arguments.runs,
            arguments.chart or arguments.build / "performance.svg",
            arguments.free_gigabytes,
        )
        for name in arguments.suites:
            known[name](bench)


if __name__ == "__main__":
    main()
