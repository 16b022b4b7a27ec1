"""Which forecasts are scored, and how. Every method meets the same ones."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

SETS = pd.read_csv(
    Path(__file__).with_name("sets.csv"), index_col="name", dtype={"step": str}, na_filter=False
)
YOUNG = "@young"  # a short stretch from the middle of a set, as a new stream would have it
NAMES = [*SETS.index, *(SETS.index[SETS.young == 1] + YOUNG)]
SPATIAL = ["beijing_air", "us_weather", "la_traffic", "pacific_sst", "flu_counts", "italy_covid"]
DECILES = np.arange(1, 10) / 10
MOST_ORIGINS, MOST_FORECASTS = 20, 320
_PANDAS_STEPS = {"1d": "D", "1w": "7D", "1mo": "MS", "3mo": "3MS", "1y": "12MS"}


@dataclass(frozen=True)
class Task:
    """Series are numbered by location, and then by variable."""

    name: str
    step: str
    season: int
    horizon: int
    known_ahead: list[str]
    table: pd.DataFrame  # time, location, and a column for each variable and input
    times: pd.Index
    locations_file: Path

    @classmethod
    def load(cls, folder: Path, name: str) -> "Task":
        about = SETS.loc[name.removesuffix(YOUNG)]
        table = pd.read_parquet(folder / f"{about.name}.parquet")
        start, end = table.time.min(), table.time.max()
        if about.step == "1":
            times = pd.RangeIndex(start, end + 1)
        else:
            times = pd.date_range(start, end, freq=_PANDAS_STEPS.get(about.step, about.step))
        if name.endswith(YOUNG):
            middle = len(times) // 2
            times = times[middle : middle + max(36, 6 * about.horizon)]
        return cls(
            name,
            about.step,
            int(about.season),
            int(about.horizon),
            about.known_ahead.split(),
            table[table.time.isin(times)],
            times,
            folder / f"{about.name}.locations.csv",
        )

    @cached_property
    def locations(self) -> pd.Index:
        return pd.Index(sorted(self.table.location.unique()))

    @cached_property
    def variables(self) -> pd.Index:
        return self.table.columns.drop(["time", "location", *self.known_ahead])

    @cached_property
    def values(self) -> np.ndarray:
        """Steps x series, NaN in gaps."""
        return self._dense(self.variables).reshape(len(self.times), -1)

    @cached_property
    def inputs(self) -> np.ndarray:
        """Steps x locations x inputs."""
        return self._dense(self.known_ahead)

    @cached_property
    def scale(self) -> np.ndarray:
        """Each series' mean seasonal change up to the first origin, as in MASE."""
        past = pd.DataFrame(self.values[: self._first_origin + 1])
        change = past.diff(self.season if len(past) >= 2 * self.season else 1).abs().mean()
        # Or a series that hardly moves would decide its variable's score.
        usual = change.where(change > 0).groupby(change.index % len(self.variables))
        return np.maximum(change, usual.transform("median") / 4).to_numpy()

    @cached_property
    def cases(self) -> dict[int, np.ndarray]:
        """The scored series by origin. They come in whole locations, for peers that use groups."""
        random, cases = np.random.default_rng(0), {}
        possible = np.arange(self._first_origin, len(self.times) - self.horizon)
        stretches = np.array_split(possible, min(len(possible), MOST_ORIGINS))
        for stretch in stretches:
            origin = int(random.choice(stretch))
            readings = np.isfinite(self.values[: origin + 1][-24:]).sum(0)
            live = np.flatnonzero((readings >= 8) & (self.scale > 0))
            luck, turn = random.random(len(live)), random.permutation(len(self.locations))
            live = live[np.lexsort((luck, turn[live // len(self.variables)]))]
            if len(live):
                cases[origin] = live[: MOST_FORECASTS // len(stretches)]
        return cases

    def outcomes(self, origin: int) -> np.ndarray:
        return self.values[origin + 1 : origin + 1 + self.horizon]

    def score(self, forecasts: list[np.ndarray]) -> dict[str, float]:
        """For each case, horizon x series x (the mean, then the deciles)."""
        errors = []
        for (origin, series), forecast in zip(self.cases.items(), forecasts, strict=True):
            actual = self.outcomes(origin)[:, series]
            scaled = (actual[..., None] - forecast) / self.scale[series, None]
            errors.append(scaled[np.isfinite(actual)])
        of_mean, of_deciles = np.split(np.concatenate(errors), [1], 1)
        return {
            "crps": 2 * np.mean(of_deciles * (DECILES - (of_deciles < 0))),
            "rmse": np.sqrt(np.mean(of_mean**2)),
            "cover80": np.mean((of_deciles[:, 0] > -1e-6) & (of_deciles[:, -1] < 1e-6)),
        }

    @property
    def _first_origin(self) -> int:
        return min(3 * len(self.times) // 4, len(self.times) - self.horizon) - 1

    def _dense(self, columns) -> np.ndarray:
        dense = np.full((len(self.times), len(self.locations), len(columns)), np.nan)
        row = self.times.get_indexer(self.table.time)
        place = self.locations.get_indexer(self.table.location)
        dense[row, place] = self.table[columns].to_numpy(float)
        return dense
