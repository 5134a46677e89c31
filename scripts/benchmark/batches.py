"""The suite that converts whole folders."""

import shutil
from dataclasses import replace
from functools import partial

from models import MB, Llama, write_tbm
from page_cache import total_size
from tables import memory, print_table, seconds, times
from workbench import Workbench


def medium_batches(bench: Workbench) -> None:
    large, deep = bench.tbm(), Llama.of_size(bench.size // 200)
    # Twice the width takes about four times the weights for each layer.
    wide = Llama(2 * deep.hidden, max(1, (deep.layers - 4) // 4))
    folders = {
        f"200 models of {len(shape.tensors())} tensors": bench.copies(
            200,
            bench.generated(
                f"{shape.hidden}-wide.tbm", partial(write_tbm, tensors=shape.tensors())
            ),
        )
        for shape in (deep, wide)
    }
    rows = []
    for sync in (False, True):
        single = bench.ours("", large, sync=sync)
        batches = [bench.batch(name, folder, sync) for name, folder in folders.items()]
        floors = [bench.floor(folder, sync=sync) for folder in folders.values()]
        bench.race([single, *batches, *floors])
        rows += [
            [
                ours.name + (", synced" if sync else ""),
                seconds(ours),
                seconds(single),
                times(ours, single, large.stat().st_size / total_size(folder)),
                seconds(floor),
                times(ours, floor),
                memory(ours),
            ]
            for ours, floor, folder in zip(batches, floors, folders.values(), strict=True)
        ]
    print_table(
        f"Batches of {bench.size / 200 / MB:.0f} MB models",
        [
            "Batch",
            "Seconds",
            "One large model, s",
            "Against that, per byte",
            "Bare I/O, s",
            "Against that",
            "Peak MiB",
        ],
        rows,
    )


def tiny_batches(bench: Workbench) -> None:
    tiny = bench.copies(2000, bench.tbm(MB))
    pairs = [
        (bench.batch("2,000 x 1 MB" + label, tiny, sync), bench.one_by_one(tiny, sync))
        for label, sync in (("", False), (", synced", True))
    ]
    for count in (1000, 10000):
        first = bench.batch(f"{count:,} x 0.3 MB", bench.copies(count, bench.tbm(MB // 5)))
        pairs.append((first, replace(first, name="a second run", seconds=[], keeps_output=True)))
    for pair in pairs:
        bench.race(pair, min(bench.runs, 3))
    print_table(
        "Batches of tiny models",
        ["Batch", "Seconds", "Compared with", "Its seconds", "Ratio", "Peak MiB"],
        [
            [ours.name, seconds(ours), other.name, seconds(other), times(ours, other), memory(ours)]
            for ours, other in pairs
        ],
    )


def batch(bench: Workbench) -> None:
    medium_batches(bench)
    tiny_batches(bench)
    for folder in bench.folder.glob("[0-9]*x*"):
        shutil.rmtree(folder)
