"""Writing a file whole or not at all."""

import os
import re
import secrets
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeVar

PathLike = str | os.PathLike[str]
Result = TypeVar("Result")

_WAITS = (0.01, 0.03, 0.1, 0.3, 1, 2)  # seconds


def file_name(text: str) -> str:
    """Return a name that every system allows, and that `urllib.parse.unquote` turns back.

    Examples
    --------
    >>> file_name("Süd/P-1")
    'Süd%2FP-1'
    """
    return re.sub(r'^\.|[\x00-\x1f"%*/:<>?\\|]', lambda mark: f"%{ord(mark[0]):02X}", text)


def when_free(action: Callable[[], Result]) -> Result:
    """Act on a file, which on Windows a virus scanner or a backup may hold for a moment."""
    for wait in _WAITS:
        try:
            return action()
        except PermissionError:
            time.sleep(wait)
    return action()


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path` only once all of it is on disk."""
    target = Path(path).resolve()
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.part")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        when_free(lambda: draft.replace(target))
    except OSError as error:
        if error.filename == str(draft):  # the user knows nothing of the draft
            error.filename, error.filename2 = str(path), None
        raise
    finally:
        draft.unlink(missing_ok=True)
