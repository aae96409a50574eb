"""Users' files, unpacked and line by line."""

import gzip
import io
import os
import zlib
from collections.abc import Iterator
from functools import partial
from typing import Any

from gtn.errors import GTNError

LONGEST_LINE = 100_000_000
MOST_EXPANSION, _FREE_BYTES = 100, 4_000_000
"""Real files unpack to about five times their size, and gzip allows a thousand."""

_SAVE = "Save it as plain text in that encoding, which Excel calls CSV UTF-8."


class _Unpacked(gzip.GzipFile):
    _count = 0

    def read1(self, size: int = -1) -> bytes:
        piece = super().read1(size)
        self._count += len(piece)
        if self._count > _FREE_BYTES and self.myfileobj and self._count > MOST_EXPANSION * self.myfileobj.tell():
            raise GTNError(
                f"{self.name} unpacks to over {MOST_EXPANSION} times its size. If you trust it, unpack it first."
            )
        return piece


def open_bytes(path: str | os.PathLike[str]) -> Any:
    """A binary file. One that is named `.gz` is unpacked, and its `read1` refuses to go on without end."""
    return _Unpacked(path) if os.fspath(path).lower().endswith(".gz") else open(path, "rb")


def numbered_lines(path: str | os.PathLike[str]) -> Iterator[tuple[int, str]]:
    """The lines of a UTF-8 file that are not blank, with their numbers. A `.gz` file is unpacked."""
    try:
        with io.TextIOWrapper(open_bytes(path), "utf-8-sig") as file:
            for number, line in enumerate(iter(partial(file.readline, LONGEST_LINE + 1), ""), 1):
                if "\0" in line:
                    raise GTNError(f"{path}:{number}: there is a NUL byte, so this is not UTF-8 text. {_SAVE}")
                if len(line := line.rstrip("\n")) > LONGEST_LINE:
                    raise GTNError(f"{path}:{number}: a line may have {LONGEST_LINE:,} characters. Break this one up.")
                if line and not line.isspace():
                    yield number, line
    except UnicodeError:
        raise GTNError(f"{path} is not UTF-8 text. {_SAVE}") from None
    except (OSError, EOFError, zlib.error) as error:
        raise GTNError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.") from None
