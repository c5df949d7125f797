"""Files that a crash never leaves half written."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that only its owner can read, and that takes the place of `path` if the block ends well."""
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f"{path.name}.", suffix=".partial")
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
        move_durably(Path(name), path)
    finally:
        Path(name).unlink(missing_ok=True)


def move_durably(draft: Path, path: Path) -> None:
    if os.geteuid() == 0 and path.exists():
        # Under sudo, a file of root's would lock the server out of its own key or database.
        os.chown(draft, path.stat().st_uid, path.stat().st_gid)
    _sync(draft)
    draft.replace(path)
    _sync(path.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
