"""Every row's score, name and expected values, for writing back to a historian."""

from collections.abc import Iterable, Iterator, Sequence
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from tefd_bayes.monitor import FaultMonitor
from tefd_bayes.report.findings import DiagnosedRun, Finding
from tefd_bayes.report.records import as_text
from tefd_bayes.report.trends import replay


def judged_rows(
    runs: Sequence[DiagnosedRun], ranked: Sequence[Finding], monitor: FaultMonitor
) -> Iterator[pd.DataFrame]:
    """Yield the rows of all runs, a piece at a time."""
    is_number = ~np.isin(monitor.sensors_, [*monitor.columns_.states])
    names = [f"expected {tag}" for tag in np.compress(is_number, monitor.sensors_)]
    is_timed = all(run.clock.times is not None for run in runs)
    for run in runs:
        numbers = np.zeros(len(run), np.int32)
        for finding in reversed(ranked):  # so that the most severe has the last word
            if finding.run is run:
                numbers[finding.event.alarm : finding.event.end + 1] = finding.number
        for offset, table, expected in replay(run, monitor):
            rows = np.arange(offset, offset + len(table))
            left_out = run.excluded[rows]
            said = {
                "row": rows,
                "score": np.where(left_out, np.nan, run.diagnosis.scores[rows]),
                "fault": pd.Series(run.diagnosis.faults[rows], dtype="string").mask(left_out),
                "event": pd.arrays.IntegerArray(numbers[rows], left_out | (numbers[rows] == 0)),
            }
            if is_timed:
                said = {"time": table.index} | said
            if len(runs) > 1:
                said = {"run": pd.array([run.name] * len(rows), "string")} | said
            values = pd.DataFrame(expected[:, is_number], columns=names)
            yield pd.concat([pd.DataFrame(said), values], axis=1)


def write_parquet(pieces: Iterable[pd.DataFrame], file: BinaryIO) -> None:
    """Write the pieces as one table."""
    from pyarrow import parquet

    tables = (pa.Table.from_pandas(piece, preserve_index=False) for piece in pieces)
    first = next(tables)
    with parquet.ParquetWriter(file, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table.cast(first.schema))


def write_csv(pieces: Iterable[pd.DataFrame], file: BinaryIO) -> None:
    """Write the pieces as one table, in which a spreadsheet takes no text for a formula."""
    file.write("\ufeff".encode())
    for number, piece in enumerate(pieces):
        for name in {"run", "fault"}.intersection(piece):
            texts = {text: as_text(text) for text in piece[name].dropna().unique()}
            piece[name] = piece[name].map(texts).astype("string")
        if "time" in piece:
            piece["time"] = piece["time"].map(str)
        table = pa.Table.from_pandas(piece, preserve_index=False)
        table = table.rename_columns([*map(as_text, piece)])
        csv.write_csv(table, file, csv.WriteOptions(include_header=not number))
