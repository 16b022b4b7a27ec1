"""`lagcast inspect`, `forecast` and `backtest`."""

import io
import json
import shlex
import subprocess
import sys

import pandas as pd
import pytest

from tests.support.commands import daily_cycle, lagcast, trips
from tests.support.published import PUBLISHED, log


@pytest.fixture
def data(tmp_path):
    daily_cycle(100, ["007", "7"], variables=["u"]).to_csv(tmp_path / "data.csv", index=False)
    return tmp_path / "data.csv"


def test_forecast_prints_only_csv_and_draws(data, tmp_path):
    settings, plot = tmp_path / "settings.json", tmp_path / "fan.png"
    settings.write_text(json.dumps({"horizon": 2, "bounds": {"u": [0, 25]}}))
    options = ["--horizon", "12h", "--quantile", 0.05, "--above", 22, "--settings", settings]
    output = lagcast("forecast", data, "--plot", plot, *options).stdout
    assert output.startswith(
        "origin,time,location,variable,mean,q05,q10,q50,q90,p_above,simple,basis\n"
    )
    table = pd.read_csv(io.StringIO(output), dtype={"location": str})
    assert table.location.tolist() == ["007"] * 12 + ["7"] * 12
    assert (table.origin[0], table.time[0]) == ("2024-01-05T03:00:00Z", "2024-01-05T04:00:00Z")
    assert 24 < table.q90.max() <= 25
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_forecast_gives_totals_by_period_between_dates(data):
    asked = ["--period", "1d", "--from", "2024-01-05", "--to", "2024-01-06", "--average"]
    asked += ["--group-by", "variable", "--where", "location:7", "--below", 0]
    table = pd.read_csv(io.StringIO(lagcast("forecast", data, *asked).stdout))
    assert table.time.tolist() == ["2024-01-05T00:00:00Z", "2024-01-06T00:00:00Z"]
    assert table[["locations", "p_below"]].to_numpy().tolist() == [[1, 0], [1, 0]]
    assert table.q50.tolist() == pytest.approx([pd.read_csv(data).u[:192].mean()] * 2, rel=0.02)


def test_fill_writes_the_series_without_gaps_and_forecast_finds_a_peak(data):
    rows = pd.read_csv(data, dtype=str)
    rows.drop(rows.query("location == '7'").index[40:45]).to_csv(data, index=False)
    done = lagcast("fill", data, "--location", 7)
    table = pd.read_csv(io.StringIO(done.stdout))
    assert table.index[table.filled].tolist() == [40, 41, 42, 43, 44]
    assert "Estimated 5 of 100 values" in done.stderr
    asked = ["--period", "1d", "--from", "2024-01-03", "--to", "2024-01-03", "--peak", "max"]
    peak = pd.read_csv(io.StringIO(lagcast("forecast", data, "--location", 7, *asked).stdout))
    assert peak["mean"].tolist() == [table.value[48:72].max()]


def test_backtest_writes_every_series_at_every_origin(data, tmp_path):
    origins, output = tmp_path / "origins.csv", tmp_path / "forecasts.parquet"
    origins.write_text("origin\n2024-01-04 20:00:00\n2024-01-04 18:00:00\n")
    done = lagcast("backtest", data, "--horizon", 3, "--origins", origins, "--output", output)
    table = pd.read_parquet(output)
    assert table.columns[4:14].tolist() == ["mean", *(f"q{n}0" for n in range(1, 10))]
    assert table.groupby([table.origin.dt.hour, "location"]).size().to_dict() == {
        (hour, location): 3 for hour in (18, 20) for location in ("007", "7")
    }
    truth = pd.read_csv(data, dtype={"location": str}, parse_dates=["time"])
    joined = table.merge(truth.astype({"time": table.time.dtype}))
    printed = done.stdout.splitlines()[1].split()
    assert printed[:2] == ["u", "12"]
    assert float(printed[2]) == pytest.approx((joined["mean"] - joined.u).abs().mean(), rel=1e-3)
    assert "naive" in done.stdout
    assert "100%" in done.stderr


def test_colliding_rows_need_a_kind(tmp_path):
    trips(hours=4).to_csv(tmp_path / "trips.csv", index=False)
    assert "--kind" in lagcast("forecast", tmp_path / "trips.csv", code=1).stderr
    output = lagcast("forecast", tmp_path / "trips.csv", "--kind", "events").stdout
    assert 15 < pd.read_csv(io.StringIO(output))["mean"][0] < 45


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--horizon", "5y"], "the limit is"),
        (["--output", "{data}"], "overwrite"),
        (["--settings", "{data}"], "data.csv: this is not JSON"),
        (["--origins", "{data}"], "headed origin"),
    ],
)
def test_bad_options_name_their_cause(data, options, cause):
    options = [option.format(data=data) for option in options]
    assert cause in lagcast("backtest", data, *options, code=1).stderr


def test_inspect_shows_the_roles_and_the_flags_that_say_the_same(tmp_path):
    (path := tmp_path / "dwd.txt").write_text(PUBLISHED["DWD, hourly"].text())
    shown = lagcast("inspect", path).stdout
    assert shown.startswith("60 values of 2 series") and "in steps of 1h" in shown
    roles = {line.split()[0]: line.split()[1] for line in shown.split("\n\n")[1].splitlines()}
    assert (roles["MESS_DATUM"], roles["QN_9"], roles["TT_TU"]) == ("time", "unused", "value")
    flags = shlex.split(shown.split("Read as with: ")[1].splitlines()[0])
    again = json.loads(lagcast("inspect", path, *flags, "--json").stdout)
    assert {column["name"]: column["role"] for column in again["columns"]}.items() <= roles.items()


def test_a_log_is_counted_and_its_ids_are_not_forecast(tmp_path):
    log(2200, trip_id=lambda _, row: row).to_csv(path := tmp_path / "log.csv", index=False)
    refused = lagcast("inspect", path, code=1)
    assert "as events" in refused.stdout and "(--kind) to events" in refused.stderr
    table = pd.read_csv(io.StringIO(lagcast("forecast", path, "--kind", "events").stdout))
    assert set(table.location) == {"all"} and 25 < table["mean"].mean() < 35


@pytest.mark.parametrize(
    ("arguments", "more"), [(["forecast", "data.csv"], set()), (["--help"], {"numpy", "pydantic"})]
)
def test_a_command_loads_only_what_it_needs(tmp_path, arguments, more):
    daily_cycle(60).to_csv(tmp_path / "data.csv", index=False)
    code = (
        "import atexit, sys; from lagcast_service.cli import main;"
        "atexit.register(lambda: print(*sys.modules)); main()"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, *arguments], cwd=tmp_path)
    loaded = set(printed.decode().splitlines()[-1].split())
    assert "typer" in loaded
    assert not loaded & {"pandas", "sklearn", "httpx", "fastapi", "chardet", *more}
    assert not loaded & {"scipy.special", "scipy.linalg", "scipy.fft", "scipy.ndimage"}


def test_inspect_shows_any_name_in_an_ascii_locale(tmp_path):
    (path := tmp_path / "sales.csv").write_text("date,shop,°C\n2024-01-01,Café,1\n", "utf-8")
    ascii_only = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    assert r"Caf\xe9" in lagcast("inspect", path, env=ascii_only).stdout
    preview = json.loads(lagcast("inspect", path, "--json", env=ascii_only).stdout)
    assert preview["first_rows"][0]["location"] == "Café"
