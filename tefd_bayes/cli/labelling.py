"""Labelling runs from a log of faults, for the commands that take ``--labels``."""

from collections.abc import Sequence
from typing import Any

import click
import numpy as np

from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.files import PathLike
from tefd_bayes._shared.names import NORMAL
from tefd_bayes.io import Run
from tefd_bayes.io.info import listed
from tefd_bayes.io.periods import LabelLog


def logged_labels(path: PathLike, runs: Sequence[Run], reading: dict[str, Any]) -> list[np.ndarray]:
    """Return each run's labels: those of the log, or else its own, or else normal."""
    log = LabelLog(path, **reading)
    if len(runs) > 1 and any(log.gives_positions(run.table.index) for run in runs):
        raise InputError(f"{log.source} gives row positions, which can label only one run.")
    labels = [
        log.labels(run.table.index, NORMAL if run.labels is None else run.labels) for run in runs
    ]
    if not log.found_a_fault:
        raise InputError(f"No fault in {log.source} falls within the data.")
    if log.unmatched:  # a log may cover more than the data, but so may a mistyped date
        click.echo(f"note: {log.source}: no row falls within {listed(log.unmatched)}", err=True)
    return labels
