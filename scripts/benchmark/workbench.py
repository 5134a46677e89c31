"""The generated inputs, and the commands that compete on them."""

import os
import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from models import Llama, write_gguf, write_tbm
from page_cache import evict, files_under
from timing import Contender, Words, race, run


@dataclass
class Workbench:
    binaries: Path
    llama_quantize: Path
    folder: Path
    size: int
    threads: int
    runs: int
    chart: Path
    free_gigabytes: float | None

    @property
    def outputs(self) -> Path:
        return self.folder / "out"

    @property
    def program(self) -> Path:
        return self.binaries / "tb-quant"

    @property
    def llama(self) -> Llama:
        return Llama.of_size(self.size)

    def generated(self, name: str, write: Callable[[Path], object]) -> Path:
        path = self.folder / name
        if not path.exists():
            write(path)
            evict([path])
        return path

    def tbm(self, size: int | None = None) -> Path:
        size = size or self.size
        return self.generated(
            f"{size}.tbm", lambda path: write_tbm(path, Llama.of_size(size).tensors())
        )

    def gguf(self) -> Path:
        return self.generated("model.gguf", lambda path: write_gguf(path, self.llama))

    def copies(self, count: int, model: Path) -> Path:
        def write(folder: Path) -> None:
            content = model.read_bytes()
            for number in range(count):
                path = folder / f"team{number // 100}" / f"model{number}.tbm"
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)

        return self.generated(f"{count}x{model.stem}", write)

    def race(self, contenders: Sequence[Contender], runs: int | None = None) -> None:
        race(contenders, runs or self.runs, self.outputs)

    def run_flags(self, sync: bool = False, threads: int | None = None) -> Words:
        return ["--threads", threads or self.threads, *([] if sync else ["--no-sync"])]

    def ours(
        self, name: str, model: Path, *flags: str, sync: bool = False, threads: int | None = None
    ) -> Contender:
        return Contender(
            name,
            [
                self.program,
                "--model",
                model,
                "--output",
                self.outputs / "model",
                *flags,
                *self.run_flags(sync, threads),
            ],
            [model],
        )

    def floor(self, model: Path, *flags: str, sync: bool = False) -> Contender:
        self.outputs.mkdir(exist_ok=True)
        sample, output = files_under([model])[0], self.outputs / "plan"
        plan = run([self.program, "--model", sample, "--output", output, "--dry-run", *flags])
        size = re.findall(r"\((\d+) bytes\)", plan.stdout)[-1]
        return Contender(
            "floor",
            [
                self.binaries / "tbq-floor",
                model,
                self.outputs / "floor",
                size,
                self.threads,
                "sync" if sync else "no-sync",
            ],
            [model],
        )

    def peer(self, kind: str, sync: bool = False) -> Contender:
        model, output = self.gguf(), self.outputs / "model.gguf"
        command: Words = [self.llama_quantize, "--pure", model, output, kind, self.threads]
        if sync:
            command = ["sh", "-c", f"{shell_line(command)} && {shell_line(['sync', output])}"]
        return Contender(f"llama-quantize {kind}", command, [model])

    def batch(self, name: str, source: Path, sync: bool = False) -> Contender:
        return Contender(
            name, [self.program, "batch", source, self.outputs, *self.run_flags(sync)], [source]
        )

    def one_by_one(self, source: Path, sync: bool = False) -> Contender:
        """xargs over single conversions, each on one thread."""
        pairs = self.folder / "pairs"
        pairs.write_bytes(
            b"".join(
                os.fsencode(f"--model={model}\0--output={self.outputs / model.name}\0")
                for model in sorted(source.rglob("*.tbm"))
            )
        )
        return Contender(
            f"xargs -P{self.threads}",
            [
                "xargs",
                "-0",
                "-a",
                pairs,
                "-n2",
                f"-P{self.threads}",
                self.program,
                *self.run_flags(sync, 1),
            ],
            [source],
        )


def shell_line(words: Words) -> str:
    return shlex.join(map(str, words))
