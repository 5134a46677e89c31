from os import PathLike

class Error(Exception): ...
class Options: ...

class Progress:
    done_bytes: int
    total_bytes: int
    phase: str
    layer: int
    layers: int

class Summary:
    quantized_tensors: int
    kept_tensors: int
    input_bytes: int
    output_bytes: int
    notes: list[str]

def convert(
    model: str | PathLike[str], output: str | PathLike[str], options: Options, /
) -> Summary: ...
def inspect(file: str | PathLike[str], /) -> str: ...
def verify(
    file: str | PathLike[str],
    model: str | PathLike[str] | None,
    max_error: float | None,
    threads: int,
    /,
) -> str: ...
