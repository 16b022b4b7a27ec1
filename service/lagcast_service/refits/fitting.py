"""What a fitting process does with a job."""

import logging

import numpy as np

from lagcast.answers.view import View
from lagcast.store import Head, Store
from lagcast.stream.fitting import Fitted
from lagcast_core.cache import Section
from lagcast_core.errors import InputError
from lagcast_core.forecasting import Model
from lagcast_service.backends import open_store
from lagcast_service.refits.messages import Job
from lagcast_service.streams.memory import release_freed
from lagcast_service.streams.serving import ServedStream
from lagcast_service.streams.view import ServedView

CHECKED_SERIES = 100

logger = logging.getLogger(__name__)


class _CheckedStream(ServedStream):
    def fit(self, head: Head, stride: int | None = None) -> Fitted:
        """Encoded. The next refit needs only the window, and the rest is several times as large."""
        try:
            return super().fit(head, stride).encoded()
        finally:
            self._view = self._model = None
            release_freed(self._size)

    def _try_out(self, model: Model) -> ServedView:
        view = super()._try_out(model)
        release_freed(view.history.values.nbytes)
        _check_finite(view)
        return view


class Fitting:
    """Keeps the streams it fitted lately, so that their next refit reads only what is new."""

    def __init__(self) -> None:
        self._stores: dict[str, Store] = {}
        self._warm: Section[ServedStream] = Section(costly=True)

    def run(self, job: Job) -> Fitted:
        url, name = job.store_url, job.stream
        try:
            if url not in self._stores:
                self._stores[url] = open_store(url, accept_loss=True)  # the parent has settled that
            stream = self._warm.get(name) or _CheckedStream(self._stores[url], name, self._warm)
            return stream.fit(Head.decode(job.head))
        except (InputError, OSError) as error:
            return Fitted(error=str(error))
        except Exception as error:
            logger.exception("the fit raised", extra={"stream": name})
            return Fitted(error=f"{type(error).__name__}: {error}")


def _check_finite(view: View) -> None:
    count = len(view.live)
    series = np.arange(0, count, 1 + count // CHECKED_SERIES)
    forecast = view.outlook.distribution(view.usual_horizon, series)
    if not (np.isfinite(forecast.mean).all() and np.isfinite(forecast.quantiles([0.1, 0.9])).all()):
        raise FloatingPointError("the new model's forecasts are not finite")
