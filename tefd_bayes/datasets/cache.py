"""Where downloaded and simulated runs are kept."""

import os
from pathlib import Path


def cache_folder(name: str) -> Path:
    """Return a folder under ``TEFD_CACHE``, or else under the user's cache."""
    import pooch

    return Path(os.environ.get("TEFD_CACHE") or pooch.os_cache("tefd_bayes")).expanduser() / name
