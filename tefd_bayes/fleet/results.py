"""A fleet's ranking, as a table and as a page."""

from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd

from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.files import PathLike, atomic_write, file_name
from tefd_bayes.monitor import Event, FaultMonitor
from tefd_bayes.report.records import csv_cell, plain


@dataclass(frozen=True)
class Asset:
    """What was found on one asset.

    Attributes
    ----------
    name : str
    monitor : FaultMonitor or None
        None where it could not be diagnosed.
    events : list of Event
    n_rows : int
    problem : str
        Why it could not be diagnosed.

    Examples
    --------
    >>> Asset("P-1", problem="It has no rows.").severity
    0.0
    """

    name: str
    monitor: FaultMonitor | None = field(default=None, repr=False)
    events: list[Event] = field(default_factory=list, repr=False)
    n_rows: int = 0
    problem: str = ""

    @property
    def worst(self) -> Event | None:
        """Its most severe event."""
        return max(self.events, key=lambda event: event.severity, default=None)

    @property
    def severity(self) -> float:
        """That of its worst event, or 0."""
        return self.worst.severity if self.worst else 0.0


@dataclass(frozen=True)
class Fleet:
    """A fleet's assets, those to look at first at the top.

    Examples
    --------
    >>> Fleet([Asset("P-1", problem="It has no rows.")]).to_frame()[["asset", "status"]]
         asset         status
    rank
    1      P-1  not diagnosed
    """

    assets: list[Asset]

    def to_records(self) -> list[dict[str, Any]]:
        """Return JSON values for each asset: its rank, and its worst event."""
        return [{"rank": rank, **_record(asset)} for rank, asset in enumerate(self.assets, 1)]

    def to_frame(self) -> pd.DataFrame:
        """Return the ranked table."""
        return pd.DataFrame(self.to_records()).set_index("rank")

    def to_html(self) -> str:
        """Return one page that needs no network."""
        from jinja2 import Template

        page = files(__package__).joinpath("page.html").read_text("utf-8")
        rows = list(zip(self.to_records(), self.assets, strict=True))
        worst = max(asset.severity for asset in self.assets) or 1
        return Template(page, autoescape=True, trim_blocks=True).render(rows=rows, worst=worst)

    def save(self, path: PathLike) -> None:
        """Write the page (.html) or the table (.csv)."""
        if (suffix := Path(path).suffix.lower()) not in (".html", ".htm", ".csv"):
            raise InputError(f"End {path} in .html or .csv.")
        is_table = suffix == ".csv"
        text = (
            self.to_frame().map(lambda value: csv_cell("", value), "ignore").to_csv()
            if is_table
            else self.to_html()
        )
        with atomic_write(path) as file:
            file.write(text.encode("utf-8-sig" if is_table else "utf-8"))

    def save_models(self, folder: PathLike) -> None:
        """Write ASSET.tefd for each asset, as ``tefd watch --model FOLDER`` reads them."""
        Path(folder).mkdir(exist_ok=True)
        for asset in self.assets:
            if asset.monitor:
                asset.monitor.save(Path(folder, f"{file_name(asset.name)}.tefd"))


def _record(asset: Asset) -> dict[str, Any]:
    event = asset.worst
    status = "not diagnosed" if asset.problem else "no event"
    found: dict[str, Any] = {"fault": None, "since": None, "sensors": [], "sentence": asset.problem}
    if event:
        status = "ongoing" if any(one.ongoing for one in asset.events) else "ended"
        since = event.times["onset"].isoformat(" ") if event.times else f"row {event.onset}"
        found = {
            "fault": event.fault,
            "since": since,
            "sensors": event.sensors[:3],
            "sentence": event.sentence,
        }
    head = {"asset": asset.name, "status": status, "severity": round(asset.severity, 2)}
    return plain(head | {"events": len(asset.events)} | found)
