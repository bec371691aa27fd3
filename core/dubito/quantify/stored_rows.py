"""Rows of nuclei as a study keeps them: by the names of their columns, and with a version.

To add a column, put it in its dtype in `nuclei.py` or `grading.py`, and say in `NOT_MEASURED` what
older rows hold in its place. Raise `ROWS_VERSION` if the present one has been released.
"""

from collections.abc import Mapping

import numpy as np

from dubito.errors import DubitoError
from dubito.quantify.nuclei import NOT_MEASURED, blank_rows

ROWS_VERSION = 2
"""Release 0.1.0 wrote version 1, and did not store the number."""


def stored_rows(rows: np.ndarray) -> dict[str, np.ndarray]:
    return {"nuclei": rows, "rows_version": np.array(ROWS_VERSION)}


def rows_in(arrays: Mapping[str, np.ndarray], kind: np.dtype) -> np.ndarray:
    """What `stored_rows` gave, in this or an earlier release, with the columns of `kind`."""
    stored = arrays["nuclei"]
    if arrays.get("rows_version", 1) > ROWS_VERSION:
        raise DubitoError(
            "A newer release of Dubito counted these nuclei. Update Dubito to read them."
        )
    if stored.dtype == kind:
        return stored
    rows, known = blank_rows(len(stored), kind), stored.dtype.names or ()
    for name in kind.names or ():
        if name in known:
            rows[name] = stored[name]
        elif name not in NOT_MEASURED:
            raise DubitoError(f"The stored nuclei lack their “{name}”. Restore a backup.")
    return rows
