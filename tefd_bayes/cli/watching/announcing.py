"""Where the news of ``tefd watch`` goes: standard output, a log, and people."""

import logging
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click
import pandas as pd

from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.files import when_free
from tefd_bayes.cli.reading import note
from tefd_bayes.io import period_mask

RETRY_SECONDS = 60

Message = dict[
    str, Any
]  # a "title", a "body", and the places of the receivers it has yet "to" reach


@dataclass
class Announcer:
    """Writes lines, and decides what is worth a message to people.

    Receivers are known by their place among `urls` alone, since a URL holds a secret.
    """

    log: str | None = None
    urls: Sequence[str] = field(default=(), repr=False)
    min_severity: float = 0
    min_duration: float = 0
    mutes: Sequence[str] = ()
    reading: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._receivers = [_receiver(url, place) for place, url in enumerate(self.urls)]
        self._down: dict[int, float] = {}  # when each that has failed was last tried
        self.is_muted(pd.Timestamp.now("UTC"))  # to refuse a mistyped period now

    def write(self, lines: list[str]) -> None:
        """Log some lines, and print them."""
        if log := self.log:
            when_free(lambda: _append(log, "".join(f"{line}\n" for line in lines).encode()))
        for line in lines:
            click.echo(line)

    def is_muted(self, when: pd.Timestamp | None, position: int = 0) -> bool:
        """Tell whether a row falls within planned work."""
        index = pd.RangeIndex(1) if when is None else pd.DatetimeIndex([when])
        return any(period_mask(one, index, offset=position, **self.reading) for one in self.mutes)

    def message(self, news: dict[str, Any]) -> Message:
        """Word a line for people."""
        title = f"{news['asset']}: {news['kind']} event {news['what']}"
        body = f"{news['sentence']}\nEvent {news['id']}"
        return {"title": title, "body": body, "to": list(range(len(self._receivers)))}

    def deliver(self, messages: list[Message]) -> bool:
        """Send what can be sent, in order, and strike it off; return whether anything was."""
        progress = False
        for message in messages if self._receivers else []:
            left = [
                n for n in message["to"] if n < len(self._receivers) and not self._send(n, message)
            ]
            progress, message["to"] = progress or left != message["to"], left
        messages[:] = [message for message in messages if message["to"]]
        return progress

    def _send(self, place: int, message: Message) -> bool:
        if place in self._down and 0 <= time.time() - self._down[place] < RETRY_SECONDS:
            return False
        if self._receivers[place].notify(message["body"], message["title"], body_format="text"):
            self._down.pop(place, None)
            return True
        if place not in self._down:
            note(f"receiver {place + 1} of --notify cannot be reached; its messages are kept")
        self._down[place] = time.time()
        return False


def _receiver(url: str, place: int) -> Any:
    try:
        from apprise import Apprise
    except ImportError:
        raise InputError('--notify needs Apprise: pip install "tefd-bayes[notify]"') from None
    logging.getLogger("apprise").disabled = True  # its messages quote URLs
    receiver = Apprise()
    if not receiver.add(url):
        raise InputError(
            f"Apprise does not understand the URL of receiver {place + 1} of --notify."
        )
    return receiver


def _append(path: str, lines: bytes) -> None:
    """Add whole lines to a log: all of them or, as when the disk is full, none."""
    with Path(path).open("a+b", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - 1, 0))
        if file.read(1) not in (b"", b"\n"):  # torn by a power cut
            lines = b"\n" + lines
        try:
            while lines:
                lines = lines[file.write(lines) :]
            os.fsync(file.fileno())
        except OSError as error:
            file.truncate(size)
            error.filename = path
            raise
