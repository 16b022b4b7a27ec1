"""lagcast as a model for the fev library: `LagcastModel().fit_predict(task)`."""

import datasets
import fev
import pandas as pd

import lagcast
from lagcast.limits import MAX_LABELS
from lagcast.tables.building import quantile_name


class LagcastModel(fev.ForecastingModel):
    """Each window is forecast afresh. Past-only and static columns are not used."""

    def _fit_predict(self, task):
        with self._record_inference_time():
            return [_predictions(task, window) for window in task.iter_windows()]


def _predictions(task, window):
    past, future, _ = fev.convert_input_data(window, "pandas")
    rows = pd.concat([past, future], ignore_index=True)
    item, time = rows[task.id_column].factorize()[0], rows[task.timestamp_column]
    if future[task.timestamp_column].nunique() > task.horizon:
        # Items that end on different dates are lined up by their origins, with no calendar.
        time = len(rows) - time.groupby(item).rank(ascending=False).astype(int)
    # Names of our own, as a task's might be any that lagcast reads a role from.
    targets = {f"target{k}": rows[name] for k, name in enumerate(task.target_columns)}
    inputs = {f"input{k}": _input(rows[name]) for k, name in enumerate(task.known_dynamic_columns)}
    table = pd.DataFrame({"time": time, "location": item, **targets, **inputs})
    wanted = table[["time", "location"]][len(past) :]
    model = lagcast.Forecaster(horizon=task.horizon, known_ahead=list(inputs), absent="missing")
    model.observe(table, value_column=[*targets, *inputs])
    found = model.forecast(end=wanted.time.max(), quantile=task.quantile_levels or None)
    names = {"predictions": "mean"} | {str(q): quantile_name(q) for q in task.quantile_levels}
    if not str(task.eval_metric).upper().startswith(("RMS", "MSE")):
        names["predictions"] = "q50"  # absolute errors are least at the median
    return datasets.DatasetDict(
        {
            name: _arranged(found[found.variable == ours], wanted, names, task.horizon)
            for name, ours in zip(task.target_columns, targets, strict=True)
        }
    )


def _input(column):
    """Text as categories, or as plain codes if there are more than a stream may have."""
    if pd.api.types.is_numeric_dtype(column):
        return column.astype(float)
    codes, labels = column.factorize(use_na_sentinel=False)
    return codes if len(labels) > MAX_LABELS else pd.Series(codes).map("label {}".format)


def _arranged(found, wanted, names, horizon):
    """Items x horizon. An item that never had a value gets zeros."""
    time = found.time.dt.tz_localize(None) if wanted.time.dtype.kind == "M" else found.time
    found = found.assign(time=time.astype(wanted.time.dtype), location=found.location.astype(int))
    rows = wanted.reset_index().sort_values("time")
    rows = pd.merge_asof(rows, found.sort_values("time"), on="time", by="location")
    rows = rows.sort_values("index")
    return datasets.Dataset.from_dict(
        {key: rows[name].fillna(0).to_numpy().reshape(-1, horizon) for key, name in names.items()}
    )
