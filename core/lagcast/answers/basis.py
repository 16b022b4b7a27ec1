"""What a row of an answer rests on: the column `basis`.

To add a value, give it a place in `Basis`, a sentence in `NOTES`, a line in `View.basis`, a label
in the dashboard's `basis.js` and a row in `docs/answers.md`.
"""

from enum import IntEnum, auto

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lagcast_core.arrays import Ints

# A total takes a basis from this share of its series, so that one new pod does not mark a fleet.
_TELLING_SHARE = 0.1


class Basis(IntEnum):
    """From the firmest to the weakest. A row that rests on several is given the weakest."""

    OBSERVED = 0
    FILLED = auto()
    MODEL = auto()
    SILENT = auto()
    MISSING_CODE = auto()
    INPUTS_FORECAST = auto()
    INPUTS_UNSEEN = auto()
    PRIOR = auto()
    COARSE = auto()
    PEERS = auto()
    NEIGHBOURS = auto()


# For each basis that is a guess, what a person should know about it.
NOTES = {
    Basis.FILLED: "some readings are missing, so `mean` includes estimates of them",
    Basis.SILENT: "the series has stopped reporting, and is forecast as if it had not",
    Basis.MISSING_CODE: "a value such as -999 is taken for a missing reading",
    Basis.INPUTS_FORECAST: "an input has not been posted for that step, so it is forecast too",
    Basis.INPUTS_UNSEEN: "an input is well outside the values seen, so its effect is a guess",
    Basis.PRIOR: "a simple forecast, as there is too little history for a model",
    Basis.COARSE: "far ahead, so forecast in longer steps and without inputs",
    Basis.PEERS: "no readings yet, so forecast from similar locations",
    Basis.NEIGHBOURS: "no sensor there, so estimated from the stations around it",
}


def basis_column(codes: Ints) -> pa.Array:
    return pa.array([basis.name.lower() for basis in Basis]).take(codes)


def basis_of_groups(codes: Ints, sizes: Ints) -> Ints:
    """Rows x groups, from the rows x series codes of series that stand in groups of these sizes."""
    found = np.zeros((len(codes), len(sizes)), np.int8)
    filled = np.flatnonzero(sizes)
    starts = (sizes.cumsum() - sizes)[filled]
    for basis in range(1, int(codes.max(initial=0)) + 1):
        at_least_as_weak = np.add.reduceat(codes >= basis, starts, 1, np.int64)
        found[:, filled] += at_least_as_weak >= _TELLING_SHARE * sizes[filled]
    return found


def basis_notes(table: pa.Table) -> list[str]:
    """A sentence for each guess that some rows of an answer rest on."""
    counts = {row["values"]: row["counts"] for row in pc.value_counts(table["basis"]).to_pylist()}
    return [
        f"Basis {name} in {counts[name]:,} of {len(table):,} rows: {note}."
        for basis, note in NOTES.items()
        if (name := basis.name.lower()) in counts
    ]
