"""Times commands side by side, so that the machine's moods hit them alike."""

import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from page_cache import evict, is_cached, read_in, total_size, warm_free_memory

Words = Sequence[str | Path | int]


@dataclass
class Contender:
    name: str
    command: Words
    cached: Sequence[Path] = ()  # Inputs to have in the page cache.
    cold: Sequence[Path] = ()  # Inputs to drop from it before each run.
    keeps_output: bool = False
    skips_untimed_round: bool = False
    load: Callable[[Sequence[Path]], None] = read_in  # How inputs come into the cache.
    seconds: list[float] = field(default_factory=list)
    peak_mib: float = 0
    output_bytes: int = 0

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)


def run(command: Words) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(
        [str(word) for word in command],
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if done.returncode:
        raise SystemExit(f"{command} failed:\n{done.stderr[-2000:]}")
    return done


def empty(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()


def race(contenders: Sequence[Contender], runs: int, outputs: Path) -> None:
    """One untimed round for peak memory, then timed ones. Each starts with `outputs` empty."""
    for load, paths in {(each.load, tuple(each.cached)) for each in contenders if each.cached}:
        load(paths)
    for round_number in range(runs + 1):
        for contender in contenders:
            if round_number == 0 and contender.skips_untimed_round:
                continue
            if not contender.keeps_output:
                empty(outputs)
            evict(contender.cold)
            # Some machines drop pages that have been idle for a minute.
            if not is_cached(contender.cached):
                contender.load(contender.cached)
            if round_number == 0:
                # A child of this process would inherit its peak.
                with tempfile.NamedTemporaryFile("r") as report:
                    run(["time", "-f", "%M", "-o", report.name, *contender.command])
                    contender.peak_mib = int(report.read()) / 1024
                contender.output_bytes = total_size(outputs)
                continue
            if not contender.keeps_output:
                warm_free_memory(outputs, contender.output_bytes)
            start = time.perf_counter()
            run(contender.command)
            contender.seconds.append(time.perf_counter() - start)
