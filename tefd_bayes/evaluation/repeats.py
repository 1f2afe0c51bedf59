"""Running independent fits side by side."""

from typing import Any

from joblib import Parallel

from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.progress import progress_bar


def seeds(first: int, repeats: int) -> range:
    """Return a seed for each repeat."""
    if repeats < 1:
        raise InputError(f"repeats must be at least 1, not {repeats}.")
    return range(first, first + repeats)


def run_tasks(tasks: list[Any], n_jobs: int, progress: bool) -> list[Any]:
    """Return the results of joblib's delayed calls, in order."""
    if n_jobs == 0:
        raise InputError("The number of jobs cannot be 0; -1 uses every core.")
    results = Parallel(n_jobs, return_as="generator")(tasks)
    return list(progress_bar(results, show=progress, label="Fitting", total=len(tasks)))
