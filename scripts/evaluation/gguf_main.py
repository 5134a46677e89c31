"""Compares the quality of tb-quant's GGUF files with llama-quantize's."""

import argparse
import re
import subprocess
import tempfile
from pathlib import Path

import gguf
import numpy as np
from size_chart import Points, draw

ROW_STEP = 16  # Decoding in Python is slow, so errors are taken from a sample of the rows.


def run(*command: object) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(
        words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace", check=False
    )
    if done.returncode:
        raise SystemExit(f"{words} failed:\n{done.stdout[-2000:]}")
    return done.stdout


def tensors(path: Path) -> dict[str, gguf.ReaderTensor]:
    return {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors}


def error_ratios(source: Path, ours: Path, peer: Path, importance: Path | None) -> list[float]:
    """For each quantized tensor, our squared error over the peer's."""
    models = [tensors(path) for path in (source, ours, peer)]
    sums = tensors(importance) if importance else {}
    ratios = []
    for name, original in models[0].items():
        if models[1][name].tensor_type == original.tensor_type:
            continue
        exact, *rounded = (
            gguf.dequantize(model[name].data[..., ::ROW_STEP, :], model[name].tensor_type)
            for model in models
        )
        cost = sums[f"{name}.in_sum2"].data[..., None, :] if f"{name}.in_sum2" in sums else 1
        errors = [np.sum(cost * (each - exact) ** 2, dtype=np.float64) for each in rounded]
        ratios.append(float(errors[0] / errors[1]))
    return ratios


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/evaluate-gguf", description=__doc__)
    parser.add_argument("model", type=Path, help="in F16, BF16 or F32")
    parser.add_argument("presets", nargs="+")
    parser.add_argument("--text", type=Path, required=True, help="to measure divergence on")
    parser.add_argument("--chunks", type=int, default=8, help="of 512 tokens")
    parser.add_argument("--imatrix", type=Path, help="in GGUF form, from another text")
    parser.add_argument("--calibrate", type=Path, help="the checkpoint, to calibrate from too")
    parser.add_argument("--calibration-tokens", type=int, default=65536)
    parser.add_argument("--chart", type=Path, help="an SVG to draw")
    parser.add_argument("--binary", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--llama", type=Path, required=True, help=argparse.SUPPRESS)
    given = parser.parse_args()
    flags = ["--imatrix", given.imatrix] if given.imatrix else []
    points: Points = {}
    with tempfile.TemporaryDirectory() as folder:
        base, ours, peer = (Path(folder) / name for name in ("base", "ours.gguf", "peer.gguf"))
        measure = [given.llama / "llama-perplexity", "-c", 512, "--kl-divergence-base", base, "-m"]
        run(*measure, given.model, "-f", given.text, "--chunks", given.chunks)

        def row(maker: str, preset: str, model: Path, note: str = "") -> None:
            log = run(*measure, model, "--kl-divergence")
            divergence, error = re.findall(r"Mean +KLD: +(\S+) ± +(\S+)", log)[0]
            size = model.stat().st_size
            points.setdefault(maker, {})[preset] = (size, float(divergence))
            print(f"| {preset} | {maker} | {size} | {divergence} ± {error} | {note} |", flush=True)

        def convert(source: Path, *words: object) -> Path:
            run(given.binary, source, ours, "--force", "--no-sync", *words)
            return ours

        print(
            "| Preset | Maker | Bytes | KL | Squared error over the peer's |\n" + "| --- " * 5 + "|"
        )
        for preset in given.presets:
            run(given.llama / "llama-quantize", *flags, given.model, peer, preset)
            row("llama-quantize", preset, peer)
            convert(given.model, preset, *flags)
            ratios = error_ratios(given.model, ours, peer, given.imatrix)
            row("tb-quant", preset, ours, f"median {np.median(ratios):.3f}, most {max(ratios):.3f}")
            size = ["--max-size", peer.stat().st_size]
            row("tb-quant --max-size", preset, convert(given.model, *size, *flags))
            if given.calibrate:
                slow = ["--method", "calibrated", "--calibration-tokens", given.calibration_tokens]
                row("calibrated", preset, convert(given.calibrate, preset, *slow))
                row("calibrated, --max-size", preset, convert(given.calibrate, *size, *slow))
    if given.chart:
        draw(points, given.model.stem, given.chart)


if __name__ == "__main__":
    main()
