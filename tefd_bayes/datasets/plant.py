"""The Tennessee Eastman plant's sensors and faults, by tag and in words."""

import numpy as np
import pandas as pd

from tefd_bayes._shared.names import NORMAL
from tefd_bayes.datasets.runs import Dataset, Run

SAMPLE_PERIOD = pd.Timedelta(minutes=3)

_MEASURED = [
    "A feed flow",
    "D feed flow",
    "E feed flow",
    "A and C feed flow",
    "recycle flow",
    "reactor feed flow",
    "reactor pressure",
    "reactor level",
    "reactor temperature",
    "purge flow",
    "separator temperature",
    "separator level",
    "separator pressure",
    "separator underflow",
    "stripper level",
    "stripper pressure",
    "stripper underflow",
    "stripper temperature",
    "stripper steam flow",
    "compressor work",
    "reactor coolant outlet temperature",
    "condenser coolant outlet temperature",
    *(f"{component} in reactor feed" for component in "ABCDEF"),
    *(f"{component} in purge" for component in "ABCDEFGH"),
    *(f"{component} in product" for component in "DEFGH"),
]
_VALVES = [
    "D feed valve",
    "E feed valve",
    "A feed valve",
    "A and C feed valve",
    "compressor recycle valve",
    "purge valve",
    "separator underflow valve",
    "stripper underflow valve",
    "stripper steam valve",
    "reactor coolant valve",
    "condenser coolant valve",
]
_FAULTS = [
    "A/C feed ratio step",
    "B composition step",
    "D feed temperature step",
    "reactor coolant temperature step",
    "condenser coolant temperature step",
    "A feed loss",
    "C header pressure loss",
    "feed composition varies",
    "D feed temperature varies",
    "C feed temperature varies",
    "reactor coolant temperature varies",
    "condenser coolant temperature varies",
    "reaction kinetics drift",
    "reactor coolant valve sticks",
    "condenser coolant valve sticks",
    *(f"undisclosed fault {number}" for number in range(16, 21)),
    "A and C feed valve stuck",
]


def fault_label(number: int) -> str:
    """Return the label of a fault's number, 0 being normal.

    Examples
    --------
    >>> fault_label(0), fault_label(4)
    ('normal', 'fault 4')
    """
    return f"fault {number}" if number else NORMAL


#: What each of the 52 columns measures, in file order.
SENSORS = {f"xmeas_{i}": name for i, name in enumerate(_MEASURED, 1)}
SENSORS |= {f"xmv_{i}": name for i, name in enumerate(_VALVES, 1)}
#: What each of the 21 faults is.
FAULTS = {fault_label(number): name for number, name in enumerate(_FAULTS, 1)}


def label_rows(fault: int, n_rows: int, onset: int, stop: int | None = None) -> np.ndarray:
    """Return a label for each row of a run whose fault is on in rows ``onset:stop``."""
    labels = np.full(n_rows, NORMAL, dtype=object)
    labels[onset:stop] = fault_label(fault)
    return labels


def in_words(data: Dataset) -> Dataset:
    """Return a Tennessee Eastman data set with descriptions in place of tags and fault numbers.

    Examples
    --------
    >>> from tefd_bayes.datasets import Runs
    >>> runs = Runs([Run("d06", pd.DataFrame({"xmeas_1": [0.0]}), "fault 6")])
    >>> run = in_words(Dataset(runs, runs)).train[0]
    >>> run.fault, list(run.table)
    ('A feed loss', ['A feed flow'])
    """

    def reword(run: Run) -> Run:
        labels = np.array([FAULTS.get(label, label) for label in run.labels])
        return Run(run.name, run.table.rename(columns=SENSORS), labels)

    return data.map(reword)
