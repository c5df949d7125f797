"""Secret keys that an installation makes for itself on first start."""

import base64
import os
import tempfile
from contextlib import suppress
from pathlib import Path


def stored_key(path: Path) -> str:
    """The key in this file, which is created, readable by its owner alone, if it is missing."""
    if not path.exists():
        with tempfile.NamedTemporaryFile(dir=path.parent) as draft:
            draft.write(base64.urlsafe_b64encode(os.urandom(32)))
            draft.flush()
            os.fsync(draft.fileno())
            # Linking is atomic and never overwrites, so processes that start together agree on one key.
            with suppress(FileExistsError):
                os.link(draft.name, path)
    return path.read_text().strip()
