"""Compares tb-quant with llm-compressor on a checkpoint: speed, and quality if given a text."""

import argparse
import shutil
import statistics
import tempfile
from pathlib import Path

from huggingface_hub import snapshot_download
from quality import Judge
from quantizers import Recipe, Run

METHODS = ("mse", "minmax")


def compare_quality(recipe: Recipe, judge: Judge, scratch: Path, tokens: Path | None) -> None:
    def row(tool: str, folder: Path, done: Run) -> None:
        perplexity, divergence = judge.judge(folder)
        cost = f"{done.seconds:.1f} | {done.mebibytes:.0f}"
        print(f"| {recipe} | {tool} | {perplexity:.2f} | {divergence:.5f} | {cost} |", flush=True)
        shutil.rmtree(peer, ignore_errors=True)

    ours, peer = scratch / "ours", scratch / "peer"
    for method in METHODS:
        row(f"tb-quant {method}", ours, recipe.run_ours(ours, "--method", method))
    row("llm-compressor", peer, recipe.run_peer(peer, ours))
    if "fp4" in recipe.dtype:
        row("llm-compressor, searching", peer, recipe.run_peer(peer, ours, searches=True))
    if tokens:
        flags = ("--method", "calibrated", "--calibration", tokens)
        row("tb-quant calibrated", ours, recipe.run_ours(ours, *flags))
        row("llm-compressor GPTQ", peer, recipe.run_peer(peer, ours, tokens))


def compare_speed(recipe: Recipe, scratch: Path, runs: int) -> None:
    rounds = []
    layers, output = scratch / "layers", scratch / "output"

    # A virtual machine hands out untouched memory slowly, so each run reuses the last one's.
    def emptied() -> Path:
        shutil.rmtree(output, ignore_errors=True)
        return output

    recipe.run_ours(layers)
    recipe.run_ours(emptied())
    for _ in range(runs):
        ours = [recipe.run_ours(emptied(), "--method", method) for method in METHODS]
        rounds.append([recipe.run_peer(emptied(), layers), *ours])
    peer, *medians = (
        statistics.median(done.seconds for done in column) for column in zip(*rounds, strict=True)
    )
    print(f"{recipe}: llm-compressor {peer:.2f} s, without Python's start-up")
    for method, seconds, done in zip(METHODS, medians, ours, strict=True):
        print(f"  {method}: {seconds:.2f} s, {peer / seconds:.1f}x, {done.mebibytes:.0f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/evaluate", description=__doc__)
    parser.add_argument("model", help="a checkpoint's folder, or its name on the Hugging Face Hub")
    parser.add_argument(
        "--text", type=Path, help="English text; without it, only speed is measured"
    )
    parser.add_argument("--tokens", type=int, default=20480)
    parser.add_argument("--recipes", nargs="+", default=["int4"], metavar="TYPE[,SCHEME]")
    parser.add_argument("--calibration", type=Path, help="JSON lines, for both tools to calibrate")
    parser.add_argument("--runs", type=int, default=3, help="of the speed's measurement")
    parser.add_argument("--group-size", type=int, default=128)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--binary", type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()

    model = Path(arguments.model)
    if not model.is_dir():
        model = Path(
            snapshot_download(
                arguments.model,
                allow_patterns=["*.json", "*.txt", "*.model", "*.safetensors"],
                ignore_patterns=["*/*"],
            )
        )
    recipes = [
        Recipe(arguments.binary, model, arguments.threads, arguments.group_size, *text.split(","))
        for text in arguments.recipes
    ]
    with tempfile.TemporaryDirectory() as scratch:
        if not arguments.text:
            for recipe in recipes:
                compare_speed(recipe, Path(scratch), arguments.runs)
            return
        judge = Judge(model, arguments.text.read_text("utf-8-sig"), arguments.tokens)
        print(f"The original's perplexity is {judge.judge(None)[0]:.2f}.\n")
        print(
            "| Recipe | Quantizer | Perplexity | Mean KL | Seconds | MiB |\n" + "| --- " * 6 + "|"
        )
        for recipe in recipes:
            compare_quality(recipe, judge, Path(scratch), arguments.calibration)


if __name__ == "__main__":
    main()
