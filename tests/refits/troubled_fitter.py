"""A fitting process whose fit hangs, crashes or goes wrong when a location is named so."""

import os
import signal
import time

import numpy as np

from lagcast.stream import fitting
from lagcast_service.refits import fitter

fit = fitting.fit


def troubled_fit(history, *arguments, **options):
    if "hang" in history.locations:
        time.sleep(3600)
    if "crash" in history.locations:
        os.kill(os.getpid(), signal.SIGKILL)
    model = fit(history, *arguments, **options)
    if "nan" in history.locations:
        arrays = model.to_arrays()
        matrices = [name for name, a in arrays.items() if a.dtype.kind == "f" and a.ndim > 1]
        return model.from_arrays(arrays | {name: arrays[name] * np.nan for name in matrices})
    return model


fitting.fit = troubled_fit
fitter.main()
