"""Writing a file so that it is either complete or untouched."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def atomic_file(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path` once the block has ended without an error."""
    target = Path(path).resolve()
    draft = _draft_beside(target)
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def require_writable(path: Path) -> None:
    """Raise ValueError now if `atomic_file(path)` would fail later."""
    target = path.resolve()
    try:
        if target.exists() and not target.is_file():
            raise ValueError(f"cannot write {path}: it is a folder or a device; name a file")
        if target.exists() and not os.access(target, os.W_OK):
            raise ValueError(f"cannot write {path}: the file is read-only")
        if not target.parent.exists():
            raise ValueError(f"cannot write {path}: the folder {path.parent} does not exist")
        draft = _draft_beside(target)
        draft.touch(exist_ok=False)
        draft.unlink()
    except OSError as error:
        raise ValueError(f"cannot write {path}: {error.strerror}") from None


def _draft_beside(target: Path) -> Path:
    return target.with_name(f".meanwidth-{secrets.token_hex(6)}.tmp")
