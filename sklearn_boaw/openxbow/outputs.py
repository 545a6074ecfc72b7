"""Writing all the outputs of a run, or none of them."""

import os
import shutil
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import BinaryIO, NamedTuple

from sklearn_boaw.core.files import atomic_write
from sklearn_boaw.openxbow.messages import Refusal
from sklearn_boaw.openxbow.reals import to_bytes


class Output(NamedTuple):
    """The new contents of a file, which follow the first `kept` bytes of its old ones."""

    path: str
    contents: Iterable[bytes]
    kept: int = 0


def check_paths(outputs: Sequence[str | None], inputs: Sequence[str | None]) -> None:
    """Refuse, before any work is done, outputs that cannot be written or would destroy a file."""
    taken = {Path(path).resolve() for path in inputs if path}
    for path in filter(None, outputs):
        target = Path(path).resolve()
        if _is_stream(path):
            continue
        if target in taken:
            raise Refusal(f"Cannot write {path}: it is also an input, or another output.")
        if target.is_dir():
            raise Refusal(f"Cannot write {path}: it is a folder.")
        if not target.parent.is_dir():
            raise Refusal(f"Cannot write {path}: its folder does not exist.")
        if not os.access(target if target.exists() else target.parent, os.W_OK):
            raise Refusal(f"Cannot write {path}: permission denied.")
        taken.add(target)


def size_of(path: str) -> int:
    """Count the bytes in a file, which need not exist."""
    return Path(path).stat().st_size if Path(path).is_file() else 0


def write_all(outputs: Sequence[Output]) -> None:
    """Write scratch files, and put them in place once every one is complete."""
    with ExitStack() as stack:
        for path, contents, kept in outputs:
            try:
                file = stack.enter_context(_open(path))
                if kept:
                    _copy_lines(path, file)
                file.writelines(contents)
                file.flush()
            except OSError as error:
                raise Refusal(f"Cannot write {path}: {error.strerror or error}.") from error
        for path, _, kept in outputs:
            if kept and size_of(path) != kept:
                raise Refusal(f"Another process changed {path} while rows were being appended.")


def _open(path: str) -> AbstractContextManager[BinaryIO]:
    return Path(path).open("wb") if _is_stream(path) else atomic_write(path)


def _is_stream(path: str) -> bool:
    """Tell a pipe or a device, such as /dev/null, which must not be replaced by a file."""
    return Path(path).is_char_device() or Path(path).is_fifo()


def _copy_lines(path: str, file: BinaryIO) -> None:
    with Path(path).open("rb") as old:
        shutil.copyfileobj(old, file, 1 << 20)
        old.seek(-1, os.SEEK_END)
        if old.read() not in b"\r\n":
            file.write(to_bytes([""]))
