"""The outcome of repeating a paper's experiment."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from tefd_bayes._shared.files import PathLike, atomic_write
from tefd_bayes.evaluation.tables import as_json, as_markdown

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Reproduction:
    """A paper's tables and figures, with what its pipeline gives here beside them.

    Attributes
    ----------
    name : str
        The experiment, which starts the name of each saved file.
    notes : list of str
        The data and protocol of this run.
    tables : dict of pandas.DataFrame
        By caption. Scores are percentages.
    figures : dict of matplotlib.figure.Figure

    Examples
    --------
    >>> recall = pd.DataFrame({"paper": [80.3]}, ["mean"])
    >>> [path.name for path in Reproduction("trial", [], {"Recall": recall}, {}).save("out")]
    ['trial.md']
    """

    name: str
    notes: list[str]
    tables: dict[str, pd.DataFrame]
    figures: dict[str, "Figure"]

    def to_markdown(self) -> str:
        """Return the notes and tables."""
        tables = [f"## {name}\n\n{as_markdown(rows, '.1f')}" for name, rows in self.tables.items()]
        return "\n\n".join([f"# {self.name}", "\n".join(f"- {n}" for n in self.notes), *tables])

    def to_dict(self) -> dict[str, Any]:
        """Return the notes and tables as JSON values."""
        tables = {caption: as_json(table) for caption, table in self.tables.items()}
        return {"name": self.name, "notes": self.notes, "tables": tables}

    def save(self, folder: PathLike) -> list[Path]:
        """Write a Markdown page and a PNG of each figure, and return their paths."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        pictures = {Path(folder, f"{self.name}-{name}.png"): f for name, f in self.figures.items()}
        for path, figure in pictures.items():
            with atomic_write(path) as file:
                figure.savefig(file, format="png", dpi=120)
        page = Path(folder, f"{self.name}.md")
        links = [f"![{path.stem}]({path.name})" for path in pictures]
        with atomic_write(page) as file:
            file.write(("\n\n".join([self.to_markdown(), *links]) + "\n").encode())
        return [page, *pictures]
