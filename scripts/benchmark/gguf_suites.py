"""The suites that write GGUF."""

from models import write_importance
from tables import memory, print_table, seconds, times
from timing import Contender, Words
from workbench import Workbench

# A preset, whether it gets importance, and our other flags.
CASES = [
    *(
        (preset, weighed, "")
        for preset in ("Q4_K_M", "Q5_K_M", "IQ4_XS")
        for weighed in (False, True)
    ),
    *((preset, False, "") for preset in ("Q2_K", "Q3_K_M", "Q6_K", "Q8_0", "Q4_0")),
    ("Q4_0", True, ""),
    ("Q4_0", False, "--method minmax"),
]


def gguf(bench: Workbench) -> None:
    model = bench.gguf()
    importance = bench.generated("imatrix.dat", lambda path: write_importance(path, bench.llama))
    rows = []
    for preset, weighed, own in CASES:
        flags = ["--imatrix", str(importance)] if weighed else []
        ours = bench.ours("", model, "--dtype", preset, *flags, *own.split())
        command: Words = [
            bench.llama_quantize,
            *flags,
            model,
            bench.outputs / "peer",
            preset,
            bench.threads,
        ]
        is_slow = preset != "Q8_0" and (preset != "Q4_0" or weighed)
        peer = Contender("", command, [model], skips_untimed_round=is_slow)
        floor = bench.floor(model, "--dtype", preset, *flags)
        bench.race([ours, floor] if is_slow else [ours, floor, peer])
        if is_slow:
            bench.race([peer], 1)  # It only computes, so one run is steady.
        name = " ".join([preset, *flags[:1], *own.split()])
        rows.append(
            [name, seconds(ours), seconds(peer), times(peer, ours), seconds(floor), memory(ours)]
        )
    print_table(
        "GGUF to GGUF",
        ["Preset", "tb-quant, s", "llama-quantize, s", "Speed-up", "Bare I/O, s", "Peak MiB"],
        rows,
    )
