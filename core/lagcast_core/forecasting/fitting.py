"""Fits a stream's model: warm from the previous one whenever its choices still stand."""

import zlib

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.baseline.scaling import Traits, revised, survey
from lagcast_core.forecasting.model import Extent, Model
from lagcast_core.forecasting.plain_var import PlainVar, VarOptions, fit_plain_var
from lagcast_core.forecasting.simple import LEAST_READINGS
from lagcast_core.forecasting.three_terms.parameters import ThreeTerms, fit_three_terms
from lagcast_core.history import History

LEAST_STEPS = 20  # with data; a shorter history gets the simple forecast
_MANY_READINGS = 1000  # with this many, the series make up for some steps
RECHOOSE_AFTER = 0.25  # once this share of the history is new, a fit is cold and validates afresh
REFIT_AFTER = 0.004


def fit(
    history: History, horizon: int, previous: Model | None = None, var: VarOptions | None = None
) -> Model | None:
    """A model tuned for steps 1 to `horizon`, or None while the history is too short."""
    per_row = np.isfinite(history.values).sum((1, 2))
    needed = LEAST_STEPS if per_row.sum() < _MANY_READINGS else LEAST_READINGS
    if np.count_nonzero(per_row) < needed + (var.lags if var else 0):
        return None
    seen = Extent(int(history.steps[-1]), len(per_row), int(per_row.sum()))
    places = _places(history)
    if previous and previous.variables != history.variables:
        previous = None
    start = previous.for_locations(history.locations) if previous else None

    def model(traits: Traits, parameters: ThreeTerms | PlainVar, chosen_on: Extent = seen) -> Model:
        return Model(
            history.locations,
            history.variables,
            horizon,
            traits,
            parameters,
            seen,
            chosen_on,
            places,
        )

    if previous and var is None and isinstance(start, ThreeTerms):
        traits = revised(previous.traits, history.values)
        if _choices_stand(previous, start, history, horizon, seen, traits):
            same_places = (previous.locations, previous.places) == (history.locations, places)
            terms = fit_three_terms(history, traits, horizon, start, keep_neighbours=same_places)
            return model(traits, terms, previous.chosen_on)
    traits = survey(history.values)
    if var is None:
        return model(traits, fit_three_terms(history, traits, horizon, None, keep_neighbours=False))
    warm = start if isinstance(start, PlainVar) and start.options.lags == var.lags else None
    return model(traits, fit_plain_var(history, traits, var, warm))


def refit_due(model: Model | None, history: History) -> bool:
    """Whether enough is new to be worth a refit, where there is no clock to set the pace."""
    if model is None or (model.locations, model.variables) != (
        history.locations,
        history.variables,
    ):
        return True
    return int(history.steps[-1]) - model.origin_step >= max(1, REFIT_AFTER * model.seen.rows)


def _choices_stand(
    previous: Model, terms: ThreeTerms, history: History, horizon: int, seen: Extent, traits: Traits
) -> bool:
    then = previous.chosen_on
    grown = max(abs(seen.origin_step - then.origin_step), abs(seen.rows - then.rows)) / then.rows
    return (
        grown < RECHOOSE_AFTER
        and seen.readings < 2 * then.readings
        and horizon == previous.horizon
        and history.input_names == terms.baseline.drivers.names
        and [bool(checksum) for checksum in previous.places]
        == [bool(checksum) for checksum in _places(history)]
        and bool(traits.floored[previous.traits.rooted].all())
    )


def _places(history: History) -> tuple[int, int]:
    def checksum(*arrays: Floats | Ints) -> int:
        return 1 + zlib.crc32(b"".join(array.tobytes() for array in arrays))

    coordinates, edges = history.coordinates, history.edges
    return (
        0 if coordinates is None else checksum(coordinates),
        0 if edges is None else checksum(edges.indptr, edges.indices, edges.data),
    )
