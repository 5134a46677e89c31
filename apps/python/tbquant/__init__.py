"""Quantizes a model's weights. Options are those of the tb-quant command."""

import json
from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any

from tbquant import _native
from tbquant._native import Error, Progress, Summary

__all__ = ["Error", "Progress", "Summary", "convert", "inspect", "verify"]

Path = str | PathLike[str]


def convert(
    model: Path,
    output: Path,
    dtype: str | None = None,
    *,
    format: str | None = None,
    scheme: str | None = None,
    group_size: int | str | None = None,
    method: str | None = None,
    rules: Sequence[str] = (),
    pure: bool = False,
    imatrix: Path | None = None,
    max_size: int | str | None = None,
    calibration: Path | None = None,
    calibration_tokens: int | None = None,
    seed: int | None = None,
    copy: Sequence[str] = (),
    force: bool = False,
    sync: bool = True,
    threads: int | None = None,
    max_memory: int | None = None,
    on_progress: Callable[[Progress], object] | None = None,
) -> Summary:
    """Writes the output whole or not at all. Raises Error, or what `on_progress` raises."""
    given = {name: value for name, value in locals().items() if value is not None}
    options = _native.Options()
    for name in given.keys() - {"model", "output"}:
        is_spelled = name in ("group_size", "max_size")
        setattr(options, name, str(given[name]) if is_spelled else given[name])
    return _native.convert(model, output, options)


def inspect(file: Path) -> dict[str, Any]:
    """What `tb-quant inspect --json` prints."""
    return dict(json.loads(_native.inspect(file)))


def verify(
    file: Path, model: Path | None = None, *, max_error: float | None = None, threads: int = 0
) -> dict[str, Any]:
    """What `tb-quant verify --json` prints. A damaged model gives a result that is not "ok"."""
    return dict(json.loads(_native.verify(file, model, max_error, threads)))
