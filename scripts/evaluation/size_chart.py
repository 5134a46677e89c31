"""Divergence against file size, from the table that gguf_main.py prints."""

from pathlib import Path

import matplotlib.pyplot as plt

Points = dict[str, dict[str, tuple[int, float]]]  # By maker and preset: bytes and divergence.


def draw(points: Points, title: str, path: Path) -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 10})
    figure, axes = plt.subplots(figsize=(7, 4), layout="constrained")
    for maker, own in points.items():
        sizes, divergences = zip(*sorted(own.values()), strict=True)
        axes.plot([size / 2**20 for size in sizes], divergences, "o-", label=maker)
    for preset, (size, divergence) in next(iter(points.values())).items():
        axes.annotate(preset, (size / 2**20, divergence), (6, 4), textcoords="offset points")
    axes.set(title=title, xlabel="File size, MiB", ylabel="KL divergence, nats", yscale="log")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter(lambda x, _: f"{x:g}" if f"{x:e}"[0] in "25" else "")
    axes.margins(x=0.12)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
