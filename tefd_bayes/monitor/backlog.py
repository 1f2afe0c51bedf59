"""Single rows that have been through the detector, and wait to be tracked and named together."""

import numpy as np

from tefd_bayes.monitor.detector import Detection


class Backlog:
    """Room for rows of `width` signals, of which the first `n_rows` are in use."""

    MOST_ROWS = 128

    def __init__(self, width: int) -> None:
        self.n_rows = 0
        self.times = np.empty(self.MOST_ROWS, np.int64)
        self.found = Detection.empty(self.MOST_ROWS, width)

    def take(self) -> tuple[np.ndarray, Detection]:
        """Return copies of the rows' times and detections, and forget them."""
        rows, self.n_rows = slice(self.n_rows), 0
        return self.times[rows].copy(), Detection._make([one[rows].copy() for one in self.found])
