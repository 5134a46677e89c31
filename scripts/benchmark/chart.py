"""The chart in docs/performance.md."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

COLOURS = {
    "tb-quant": "#d9661f",
    "llama-quantize": "#4c78a8",
    "only reading and writing": "#9aa3ae",
}


def draw(path: Path, title: str, cases: Sequence[tuple[str, Sequence[float]]]) -> None:
    """Each case has its seconds in the order of COLOURS."""
    figure = Figure(figsize=(8, 3.8), layout="constrained")
    axes = figure.subplots()
    for place, (name, colour) in enumerate(COLOURS.items()):
        bars = axes.barh(
            [row + 0.27 * (place - 1) for row in range(len(cases))],
            [seconds[place] for _, seconds in cases],
            0.25,
            label=name,
            color=colour,
        )
        axes.bar_label(bars, fmt="%.2f", padding=3, fontsize=9)
    axes.set_yticks(range(len(cases)), [name for name, _ in cases])
    axes.invert_yaxis()
    axes.set_xlabel("seconds; shorter is better")
    axes.set_title(title)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=len(COLOURS), frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "tb-quant"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
