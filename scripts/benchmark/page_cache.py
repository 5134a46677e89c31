"""Puts files into the page cache and takes them out.

The way a file comes in decides how large its pages are, and so what mapping it costs.
"""

import mmap
import os
import re
from collections.abc import Sequence
from pathlib import Path

CHUNK = 1 << 20


def files_under(paths: Sequence[Path]) -> list[Path]:
    return [file for path in paths for file in (path, *path.rglob("*")) if file.is_file()]


def total_size(folder: Path) -> int:
    return sum(file.stat().st_size for file in files_under([folder]))


def warm_free_memory(folder: Path, size: int) -> None:
    """A virtual machine may hand free memory back to its host, which makes its next use slow.

    That would hit whichever contender writes more than the one before it.
    """
    path, content = folder / "warming", bytes(CHUNK)
    with path.open("wb", buffering=0) as file:
        for _ in range(size // CHUNK):
            file.write(content)
    path.unlink()


def occupy_all_but(size: int) -> mmap.mmap:
    """Makes large and small inputs recycle the same few pages, which a host cannot take back."""
    kibibytes = re.findall(r"MemAvailable: +(\d+)", Path("/proc/meminfo").read_text())[0]
    excess = max(1024 * int(kibibytes) - size, mmap.PAGESIZE)
    return mmap.mmap(-1, excess, flags=mmap.MAP_PRIVATE | mmap.MAP_POPULATE)


def evict(paths: Sequence[Path]) -> None:
    os.sync()
    for path in files_under(paths):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def is_cached(paths: Sequence[Path]) -> bool:
    buffer = bytearray(CHUNK)
    for path in files_under(paths):
        size = path.stat().st_size
        with path.open("rb") as file:
            for offset in range(0, size, CHUNK):
                try:
                    got = os.preadv(file.fileno(), [buffer], offset, os.RWF_NOWAIT)
                except OSError:
                    return False
                if got < min(CHUNK, size - offset):
                    return False
    return True


def read_in(paths: Sequence[Path], advice: int = os.POSIX_FADV_NORMAL) -> None:
    evict(paths)
    buffer = bytearray(CHUNK)
    for path in files_under(paths):
        with path.open("rb", buffering=0) as file:
            os.posix_fadvise(file.fileno(), 0, 0, advice)
            while file.readinto(buffer):
                pass


def read_in_small_pages(paths: Sequence[Path]) -> None:
    read_in(paths, os.POSIX_FADV_RANDOM)


def write_in(paths: Sequence[Path], block: int) -> None:
    """Writes the files anew, `block` bytes at a time."""
    for path in files_under(paths):
        with path.open("rb") as old:
            path.unlink()
            with path.open("wb", buffering=0) as new:
                while content := old.read(block):
                    new.write(content)
    os.sync()
