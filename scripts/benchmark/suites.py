"""Each suite races some contenders and prints one Markdown table."""

import os
import re
import statistics
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

from batches import batch
from chart import draw
from gguf_suites import gguf
from models import MB, Tensor, write_checkpoint, write_tbm
from page_cache import occupy_all_but, read_in, read_in_small_pages, write_in
from tables import against_first, memory, print_table, seconds, times
from timing import Contender, empty, run
from workbench import Workbench


def headline(bench: Workbench) -> None:
    model = bench.tbm()
    cases = [
        [
            bench.ours(name, model, *flags, sync=sync),
            bench.peer(kind, sync),
            bench.floor(model, *flags, sync=sync),
        ]
        for name, kind, flags, sync in [
            ("INT4, no sync", "Q4_0", [], False),
            ("INT8, no sync", "Q8_0", ["--dtype", "int8"], False),
            ("INT4, synced", "Q4_0", [], True),
        ]
    ]
    bench.race([contender for case in cases for contender in case])
    print_table(
        "Headline",
        [
            "Case",
            "tb-quant, s",
            "llama-quantize, s",
            "Bare I/O, s",
            "Speed-up",
            "Against that",
            "Peak MiB",
            "Its peak MiB",
        ],
        [
            [
                ours.name,
                seconds(ours),
                seconds(peer),
                seconds(floor),
                times(peer, ours),
                times(ours, floor),
                memory(ours),
                memory(peer),
            ]
            for ours, peer, floor in cases
        ],
    )
    draw(
        bench.chart,
        f"{model.stat().st_size / 1e9:.1f} GB FP32 model, cached, {bench.threads} threads",
        [(case[0].name, [contender.median for contender in case]) for case in cases],
    )


def pages(bench: Workbench) -> None:
    model = bench.tbm()
    ways: dict[str, Callable[[Sequence[Path]], None]] = {
        "written 16 MiB at a time": partial(write_in, block=16 << 20),
        "written 64 KiB at a time": partial(write_in, block=64 << 10),
        "read into 4 KiB pages": read_in_small_pages,
        "read from start to end": read_in,
    }
    rows = []
    for name, load in ways.items():
        ours, floor = (
            replace(each, load=load) for each in (bench.ours("", model), bench.floor(model))
        )
        bench.race([ours, floor])
        rows.append([name, seconds(ours), seconds(floor), times(ours, floor), memory(ours)])
    print_table(
        "How the input came into the page cache",
        ["The input was", "tb-quant, s", "Bare I/O, s", "Against that", "Peak MiB"],
        rows,
    )


def modes(bench: Workbench) -> None:
    model, tensors, count = bench.tbm(), bench.llama.tensors(), bench.llama.count
    contenders = [
        bench.ours(flags or "default", model, *flags.split())
        for flags in (
            "",
            "--scheme asymmetric",
            "--dtype int8 --group-size row",
            "--group-size tensor",
            "--group-size 32",
            "--group-size 100",
            "--max-memory 16M",
        )
    ]
    inputs = {
        "FP16 input": partial(write_tbm, tensors=tensors, dtype="fp16"),
        "BF16 input": partial(write_tbm, tensors=tensors, dtype="bf16"),
        "2:4 masks": partial(write_tbm, tensors=tensors, pruned=True),
        "unaligned blobs": partial(write_tbm, tensors=tensors, gap=2),
        "one huge tensor": partial(write_tbm, tensors=[Tensor("w", "", (count // 4096, 4096))]),
        "5,000 small tensors": partial(
            write_tbm,
            tensors=[
                Tensor(f"w{number}", "", (max(2, count // 5000 // 256), 256))
                for number in range(5000)
            ],
        ),
    }
    paths = [bench.generated(f"{name}.tbm", write) for name, write in inputs.items()]
    contenders += [bench.ours(name, path) for name, path in zip(inputs, paths, strict=True)]
    bench.race(contenders)
    against_first("Modes, on the same number of weights", contenders)
    for path in paths:
        path.unlink()


def search(bench: Workbench) -> None:
    peers = [bench.peer("Q4_0"), bench.peer("Q4_K")]
    ours = [
        bench.ours(flags, bench.tbm(), *flags.split())
        for flags in (
            "--method mse",
            "--method mse --scheme asymmetric",
            "--method mse --group-size tensor",
        )
    ]
    bench.race(ours + peers, min(bench.runs, 3))
    print_table(
        "The mse method",
        ["Case", "Seconds", "Speed-up on Q4_0", "Speed-up on Q4_K", "Peak MiB"],
        [
            [each.name, seconds(each), *(times(peer, each) for peer in peers), memory(each)]
            for each in ours + peers
        ],
    )


def cold(bench: Workbench, scales: tuple[int, ...] = (1,)) -> None:
    models = [bench.tbm(bench.size * scale) for scale in scales]
    pairs = [
        [
            replace(each, cached=[], cold=[model])
            for each in (bench.ours("", model), bench.floor(model))
        ]
        for model in models
    ]
    free = bench.free_gigabytes
    with occupy_all_but(int(free * 1e9)) if free else nullcontext():
        bench.race([each for pair in pairs for each in pair])
    sizes = [model.stat().st_size for model in models]
    print_table(
        "Input not in the page cache",
        [
            "Model",
            "tb-quant, s",
            "Bare I/O, s",
            "Against that",
            "Per byte against the first",
            "Peak MiB",
        ],
        [
            [
                f"{size / 1e9:.1f} GB",
                seconds(ours),
                seconds(floor),
                times(ours, floor),
                times(ours, pairs[0][0], sizes[0] / size),
                memory(ours),
            ]
            for size, (ours, floor) in zip(sizes, pairs, strict=True)
        ],
    )
    for model in models[1:]:
        model.unlink()


def threads(bench: Workbench) -> None:
    contenders = [
        bench.ours(f"{count}{label}", bench.tbm(), "--log-level", "debug", *flags, threads=count)
        for label, flags, counts in [
            ("", [], (1, 2, 16, 64, 256)),
            (", mse", ["--method", "mse"], (1, 2)),
        ]
        for count in counts
    ]
    bench.race(contenders)
    stages = ["reading", "quantizing", "writing", "waiting"]
    rows = []
    for each in contenders:
        logs = []
        for _ in range(3):
            empty(bench.outputs)
            logs.append(run(each.command).stderr)
        spent = [
            statistics.median(float(re.findall(stage + r" ([\d.]+)", log)[-1]) for log in logs)
            for stage in stages
        ]
        rows.append([each.name, seconds(each), memory(each), *(f"{value:.3f}" for value in spent)])
    print_table(
        "Threads, with each stage's thread-seconds",
        ["Threads", "Seconds", "Peak MiB", *map(str.capitalize, stages)],
        rows,
    )


def small(bench: Workbench) -> None:
    model = bench.tbm(MB)
    ours, floor = bench.ours("", model), bench.floor(model)
    version = Contender("", [bench.program, "--version"])
    bench.race([ours, version, floor], 20 * bench.runs)
    print_table(
        "A 1 MB model",
        ["tb-quant, s", "--version, s", "Bare I/O, s", "Against their sum"],
        [
            [
                seconds(ours),
                seconds(version),
                seconds(floor),
                f"{ours.median / (version.median + floor.median):.2f}x",
            ]
        ],
    )


def tools(bench: Workbench) -> None:
    model, program, limit = bench.tbm(), bench.program, ["--threads", str(bench.threads)]
    converted = bench.generated(
        "int4.tbm", lambda path: run([program, "--model", model, "--output", path])
    )
    contenders = [
        bench.ours("conversion", model),
        Contender("inspect", [program, "inspect", converted], [converted]),
        Contender("verify", [program, "verify", converted, *limit]),
        Contender("verify --model", [program, "verify", converted, "--model", model, *limit]),
        Contender(
            "dequantize",
            [
                program,
                "dequantize",
                "--model",
                converted,
                "--output",
                bench.outputs / "decoded",
                *bench.run_flags(),
            ],
        ),
    ]
    bench.race(contenders)
    against_first("Looking at results", contenders)


def checkpoint(bench: Workbench) -> None:
    folder = bench.generated("checkpoint", lambda path: write_checkpoint(path, bench.llama))
    contenders = [
        bench.ours(flags or "default", folder, *flags.split())
        for flags in ("", "--method minmax", "--method minmax --scheme asymmetric")
    ]
    bench.race(contenders)
    against_first(f"A BF16 checkpoint of {2 * bench.llama.count / 1e9:.1f} GB", contenders)


def kernels(bench: Workbench) -> None:
    print("\n### Kernels\n", flush=True)
    os.spawnv(os.P_WAIT, bench.binaries / "tbq-kernel-bench", ["tbq-kernel-bench"])


SUITES: dict[str, Callable[[Workbench], None]] = {
    suite.__name__: suite
    for suite in (
        headline,
        gguf,
        pages,
        modes,
        search,
        threads,
        small,
        batch,
        tools,
        checkpoint,
        cold,
        kernels,
    )
}
# Needs eleven times the model's size on disk, so it runs only when named.
EXTRA_SUITES: dict[str, Callable[[Workbench], None]] = {"huge": partial(cold, scales=(1, 10))}
