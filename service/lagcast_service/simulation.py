"""Simulated weather for `lagcast demo`: patches of smog and warm air that drift with the wind."""

from datetime import datetime, timedelta
from typing import Any

import numpy as np

from lagcast_core.arrays import Floats

ROWS, COLUMNS = 6, 8
WIND = (0.25, 0.7)  # cells an hour, to the north and to the east
_SIDE = 32  # of the periodic field, of which the stations see a corner
_MEMORY = 0.97


class SimulatedField:
    """Hourly `pm25` and `temperature` at a grid of stations over western Europe."""

    def __init__(self, start: datetime, seed: int = 0) -> None:
        self.time = start
        self._random = np.random.default_rng(seed)
        north, east = np.meshgrid(*[2 * np.pi * np.fft.fftfreq(_SIDE)] * 2, indexing="ij")
        self._drift = _MEMORY * np.exp(-1j * (north * WIND[0] + east * WIND[1]))
        smooth = np.exp(-1.5 * (north**2 + east**2))
        self._smooth = smooth / np.sqrt(np.mean(smooth**2))
        self._spectra = self._patches()

    def locations(self) -> list[dict[str, Any]]:
        return [
            {
                "location": _name(row, column),
                "latitude": 46.0 + row,
                "longitude": 1.0 + 1.5 * column,
                "region": "west" if column < COLUMNS // 2 else "east",
                "source": "simulated",
            }
            for row, column in np.ndindex(ROWS, COLUMNS)
        ]

    def advance(self) -> list[dict[str, Any]]:
        """The next hour's rows."""
        self.time += timedelta(hours=1)
        self._spectra = self._drift * self._spectra + np.sqrt(1 - _MEMORY**2) * self._patches()
        smog, warmth = np.fft.ifft2(self._spectra).real[:, :ROWS, :COLUMNS]
        noise = self._random.standard_normal((2, ROWS, COLUMNS))
        day = 2 * np.pi * self.time.hour / 24
        pm25 = 20 * np.exp(0.4 * smog + 0.2 * np.cos(2 * day - 4.2) + 0.04 * noise[0])
        temperature = 14 - 0.6 * np.arange(ROWS)[:, None] + 4 * np.cos(day - 3.7)
        temperature = temperature + 2 * warmth + 0.2 * noise[1]
        return [
            {
                "time": self.time.isoformat(),
                "location": _name(row, column),
                "pm25": round(float(pm25[row, column]), 1),
                "temperature": round(float(temperature[row, column]), 1),
            }
            for row, column in np.ndindex(ROWS, COLUMNS)
        ]

    def _patches(self) -> "np.ndarray[Any, np.dtype[np.complex128]]":
        white: Floats = self._random.standard_normal((2, _SIDE, _SIDE))
        return np.asarray(np.fft.fft2(white) * self._smooth)


def _name(row: int, column: int) -> str:
    return f"r{row + 1}c{column + 1}"
