"""Reading plant data as it was exported: tables, runs, streams, label logs and their quality."""

from tefd_bayes._shared.runs import Run
from tefd_bayes.io.info import ReadingInfo, reading_info
from tefd_bayes.io.options import ReadOptions
from tefd_bayes.io.periods import period_mask, read_labels
from tefd_bayes.io.quality import DataQuality, QualityCheck, Stretch, TagQuality, check_quality
from tefd_bayes.io.stream import TableStream
from tefd_bayes.io.table import read_chunks, read_runs, read_table

__all__ = [
    "DataQuality",
    "QualityCheck",
    "ReadOptions",
    "ReadingInfo",
    "Run",
    "Stretch",
    "TableStream",
    "TagQuality",
    "check_quality",
    "period_mask",
    "read_chunks",
    "read_labels",
    "read_runs",
    "read_table",
    "reading_info",
]
