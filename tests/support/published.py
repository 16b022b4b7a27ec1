"""Small files in the layouts of real publishers and programs, and what each of them holds."""

import math
import random
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import pandas as pd

COUNT = 30  # times in each file, unless it says otherwise
START = datetime(2024, 5, 1)
HOURS = [START + timedelta(hours=hour) for hour in range(COUNT)]
DAYS = [START + timedelta(days=day) for day in range(COUNT)]
YEARS = range(1990, 1990 + COUNT)
MONTHS = [datetime(2022 + month // 12, month % 12 + 1, 1) for month in range(36)]


@dataclass(frozen=True)
class Published:
    head: str
    rows: list[str]
    # (location, variable) -> the values at `times`, None in a gap
    series: dict[tuple[str, str], list]
    times: list
    foot: str = ""
    offsets: dict[str, float] = field(default_factory=dict)  # seconds late, by location

    def text(self, rows=slice(None)):
        return "\n".join([self.head, *self.rows[rows], self.foot])

    def expected(self):
        def spelled(time, location):
            if isinstance(time, int):
                return time
            return (time + timedelta(seconds=self.offsets.get(location, 0))).isoformat()

        return sorted(
            (spelled(time, location), location, variable, value)
            for (location, variable), values in self.series.items()
            for time, value in zip(self.times, values, strict=True)
            if value is not None
        )


def wave(level, count=COUNT, digits=1):
    return [round(level + 3 * math.sin(step / 4 + level), digits) for step in range(count)]


def whole(level, count=COUNT):
    return [round(value) for value in wave(level, count)]


A, B, C, D = wave(10), wave(55), wave(900), wave(21)
N, M = whole(12), whole(140)
GAPPY = [None if step == 3 else value for step, value in enumerate(A)]


def lines(template, times, *columns, gap=""):
    rows = zip(times, *columns, strict=True)
    return [template.format(*(gap if cell is None else cell for cell in row)) for row in rows]


def across(cells, template="{}", separator=",", gap=""):
    return separator.join(gap if cell is None else template.format(cell) for cell in cells)


def by_column(**columns):
    return {(name, "value"): values for name, values in columns.items()}


def by_variable(**columns):
    return {("all", name): values for name, values in columns.items()}


HALF_HOURS = [DAYS[13] + timedelta(minutes=30 * step) for step in range(96)]
LOAD = wave(300, 96)
TWO_DAYS = [DAYS[13] + timedelta(hours=step) for step in range(48)]
ENDING = [time + timedelta(hours=1) for time in TWO_DAYS]
HOUR_NUMBERS = [step % 24 + 1 for step in range(48)]
LATER = [time + timedelta(days=14) for time in HOURS]
NEXT = [time + timedelta(hours=1) for time in LATER]
MONTHLY = wave(40, 36)
INFLUX = (
    "#group,false,false,true,false,false,true,true,true\n"
    "#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,{},string,string,string\n"
    "#default,_result,,,,,,,\n,result,table,_start,_time,_value,_field,_measurement,room"
)

WEATHER = {
    "DWD, hourly": Published(
        "STATIONS_ID;MESS_DATUM;QN_9;TT_TU;RF_TU;eor",
        lines("        44;{:%Y%m%d%H};    3;  {};  {};eor", HOURS, A, B),
        {("44", "TT_TU"): A, ("44", "RF_TU"): B},
        HOURS,
    ),
    "KNMI, hourly": Published(
        "# SOURCE: ROYAL METEOROLOGICAL INSTITUTE\n# T : Temperature, in 0.1 degrees\n#\n"
        "# STN,YYYYMMDD,   HH,    T,    U",
        lines("  260,{:%Y%m%d},   {},  {},   {}", TWO_DAYS, HOUR_NUMBERS, *[whole(90, 48)] * 2),
        by_column(T=whole(90, 48), U=whole(90, 48)),
        ENDING,
    ),
    "NOAA, daily": Published(
        '"STATION","NAME","LATITUDE","LONGITUDE","ELEVATION","DATE","TMAX","TMAX_ATTRIBUTES"',
        lines('"US1","PARK, NY US","40.7","-73.9","42.7","{:%F}","{}",",,W"', DAYS, A),
        {("US1", "TMAX"): A},
        DAYS,
    ),
    "NDBC, spaces and units": Published(
        "#YY  MM DD hh mm WSPD  ATMP\n#yr  mo dy hr mn  m/s  degC",
        lines("{:%Y %m %d %H %M}  {}   {}", HOURS, A, D),
        by_column(WSPD=A, ATMP=D),
        HOURS,
    ),
    "NASA POWER, day of the year": Published(
        "-BEGIN HEADER-\nDaily data\n-END HEADER-\nYEAR,DOY,T2M,RH2M",
        lines("{:%Y,%j},{},{}", DAYS, A, B),
        by_column(T2M=A, RH2M=B),
        DAYS,
    ),
    "Environment Canada": Published(
        "Longitude (x),Latitude (y),Station Name,Climate ID,Date/Time,Year,Month,Day,"
        "Data Quality,Max Temp (°C),Max Temp Flag",
        lines("-79.4,43.67,TORONTO,6158355,{:%F,%Y,%m,%d},1,{},", DAYS, A),
        {("TORONTO", "Max Temp (°C)"): A},
        DAYS,
    ),
    "BoM": Published(
        "Product code,Bureau station number,Year,Month,Day,Rainfall (mm),Quality",
        lines("IDCJAC0009,066062,{:%Y,%m,%d},{},Y", DAYS, A),
        {("IDCJAC0009", "Rainfall (mm)"): A},
        DAYS,
    ),
    "ERDDAP, units": Published(
        "time,latitude,longitude,sst\nUTC,degrees_north,degrees_east,degree_C",
        lines("{:%FT%T}Z,10.5,20.5,{}", DAYS, A),
        {("10.5/20.5", "sst"): A},
        DAYS,
    ),
    "USGS, formats": Published(
        "# Provisional\n#\nagency_cd\tsite_no\tdatetime\tflow\tflow_cd\n5s\t15s\t20d\t14n\t10s",
        lines("USGS\t01646500\t{:%F}\t{}\tA", DAYS, M),
        {("01646500", "flow"): M},
        DAYS,
    ),
    "data logger": Published(
        '"TOA5","mast","CR1000","1234"\n"TIMESTAMP","AirT","RH"\n"TS","Deg C","%"\n"","Avg","Smp"',
        lines('"{:%F %T}",{},{}', HOURS, GAPPY, B, gap='"NAN"'),
        by_column(AirT=GAPPY, RH=B),
        HOURS,
    ),
    "dotted clock": Published(
        "Date;Time;CO;NOx;;",
        lines("{:%d/%m/%Y;%H.%M.%S};{};{};;", LATER, N, M),
        by_column(CO=N, NOx=M),
        LATER,
    ),
    "days as columns": Published(
        f"year,month,{across(range(1, 32))}",
        [f"2024,4,{across(B)},", f"2024,5,{across(A)},"],
        by_column(all=B + A),
        [day - timedelta(30) for day in DAYS] + DAYS,
    ),
    "months as columns": Published(
        f"Global means\nYear,{across(MONTHS[:12], '{:%b}')},J-D",
        [f"{2022 + year},{across(MONTHLY[12 * year :][:12])},***" for year in range(3)],
        {("all", "value"): MONTHLY},
        MONTHS,
    ),
}

STATISTICS = {
    "World Bank": Published(
        '"Data Source","World Development Indicators",\n\n"Last Updated Date","2024-06-28",\n\n'
        f'"Country Name","Country Code","Indicator Name","Indicator Code",{across(YEARS)},',
        [
            f'"Aruba","ABW","Growth (%)","NY.G",{across(GAPPY)},',
            f'"Korea, Rep.","KOR","Growth (%)","NY.G",{across(B)},',
        ],
        {("ABW", "Growth (%)"): GAPPY, ("KOR", "Growth (%)"): B},
        YEARS,
    ),
    "DataBank": Published(
        f"Country Name,Country Code,{across(YEARS, '{0} [YR{0}]')}",
        [f"Aruba,ABW,{across(GAPPY, gap='..')}", f"Chad,TCD,{across(B)}"],
        by_column(ABW=GAPPY, TCD=B),
        YEARS,
        foot="\nData from database: World Development Indicators\nLast Updated: 06/28/2024",
    ),
    "Eurostat, TSV": Published(
        "freq,unit,geo\\TIME_PERIOD\t" + across(DAYS, "{:%F} ", "\t"),
        ["D,PC,AT\t" + across(GAPPY, "{} ", "\t", ": c"), "D,PC,BE\t" + across(B, "{} p", "\t")],
        {("D,PC,AT", "value"): GAPPY, ("D,PC,BE", "value"): B},
        DAYS,
    ),
    "Eurostat, SDMX": Published(
        "DATAFLOW,LAST UPDATE,freq,sex,geo,TIME_PERIOD,OBS_VALUE,OBS_FLAG",
        [
            f"ESTAT:UNE(1.0),12/03/24 23:00:00,A,{ids},{year},{value},{'p' * (year > 2015)}"
            for ids, values in {"F,AT": A, "F,BE": B, "M,AT": C, "M,BE": D}.items()
            for year, value in zip(YEARS, values, strict=True)
        ],
        {(k, "OBS_VALUE"): v for k, v in {"F/AT": A, "F/BE": B, "M/AT": C, "M/BE": D}.items()},
        YEARS,
    ),
    "OECD, SDMX": Published(
        "DATAFLOW,REF_AREA,MEASURE,TIME_PERIOD,OBS_VALUE,OBS_STATUS,UNIT_MULT,DECIMALS",
        lines("X:Y(1.0),AUS,GDP,{},{},A,6,1", YEARS, A)
        + lines("X:Y(1.0),AUT,GDP,{},{},A,3,1", YEARS, B),
        {("AUS", "GDP"): A, ("AUT", "GDP"): B},
        YEARS,
    ),
    "Statistics Canada": Published(
        "REF_DATE,GEO,DGUID,Products,UOM_ID,VECTOR,COORDINATE,VALUE,STATUS,DECIMALS",
        lines("{:%Y-%m},Ontario,2016A35,Food,17,v41,2.3,{},,1", MONTHS, MONTHLY)
        + lines("{:%Y-%m},Ontario,2016A35,Rent,17,v42,2.4,{},,1", MONTHS, MONTHLY)
        + lines("{:%Y-%m},Quebec,2016A24,Food,17,v43,3.3,{},,1", MONTHS, MONTHLY),
        {(name, "value"): MONTHLY for name in ("Ontario/Food", "Ontario/Rent", "Quebec/Food")},
        MONTHS,
    ),
    "BLS": Published(
        "Series ID,Year,Period,Value",
        lines("LNS14,{:%Y,M%m},{}", MONTHS, MONTHLY),
        {("LNS14", "value"): MONTHLY},
        MONTHS,
    ),
    "year and quarter": Published(
        "year,quarter,gdp",
        [f"{t.year},{t.month // 3 + 1},{v}" for t, v in zip(MONTHS[::3], A, strict=False)],
        by_column(gdp=A[:12]),
        MONTHS[::3],
    ),
    "Jahr und Monat": Published(
        "Jahr;Monat;Umsatz",
        [line.replace(".", ",") for line in lines("{:%Y;%m};{}", MONTHS, MONTHLY)],
        by_column(Umsatz=MONTHLY),
        MONTHS,
        foot="__________\n© Statistisches Amt, 2024",
    ),
    "compact months": Published(
        "period,sales", lines("{:%Y%m},{}", MONTHS, MONTHLY), by_column(sales=MONTHLY), MONTHS
    ),
    "Our World in Data": Published(
        "Entity,Code,Year,Deaths",
        lines("Africa,,{},{}", YEARS, N) + lines("Chad,TCD,{},{}", YEARS, M),
        {("Africa", "Deaths"): N, ("Chad", "Deaths"): M},
        YEARS,
    ),
    "Johns Hopkins": Published(
        "Province/State,Country/Region,Lat,Long," + ",".join(f"5/{d.day}/24" for d in DAYS),
        [
            f",Chad,15.4,18.7,{across(N)}",
            f",Peru,-9.1,-75.0,{across(M)}",
            f"Yukon,Canada,64.2,-135.0,{across(N)}",
            f"Quebec,Canada,52.9,-73.5,{across(M)}",
        ],
        by_column(**{"/Chad": N, "/Peru": M, "Yukon/Canada": N, "Quebec/Canada": M}),
        DAYS,
    ),
}

MARKETS_AND_GRIDS = {
    "yfinance, one ticker": Published(
        "Price,Close,Volume\nTicker,ACME,ACME\nDate,,",
        lines("{:%F},{},{}", DAYS, A, M),
        by_column(Close=A, Volume=M),
        DAYS,
    ),
    "yfinance, two tickers": Published(
        "Price,Close,Close,Volume,Volume\nTicker,AB,CD,AB,CD\nDate,,,,",
        lines("{:%F},{},{},{},{}", DAYS, A, B, N, M),
        by_column(**{"Close AB": A, "Close CD": B, "Volume AB": N, "Volume CD": M}),
        DAYS,
    ),
    "Stooq": Published(
        "<TICKER>,<DATE>,<TIME>,<CLOSE>",
        lines("ACME,{:%Y%m%d,%H%M%S},{}", HOURS, A),
        {("ACME", "<CLOSE>"): A},
        HOURS,
    ),
    "candles": Published(
        "open_time,close,close_time",
        [
            f"{1714521600_000 + 3600_000 * h},{A[h]},{1714525199_999 + 3600_000 * h}"
            for h in range(30)
        ],
        by_column(close=A),
        HOURS,
    ),
    "ENTSO-E": Published(
        '"MTU (CET/CEST)","Price [EUR/MWh]","Currency","BZN|XX"',
        lines('"{:%d.%m.%Y %H:%M} - {:%d.%m.%Y %H:%M}","{}","EUR"', LATER, NEXT, GAPPY, gap="n/e"),
        by_column(**{"Price [EUR/MWh]": GAPPY}),
        LATER,
    ),
    "start and end": Published(
        "Datum von;Datum bis;Last",
        lines("{:%d.%m.%Y %H:%M};{:%d.%m.%Y %H:%M};{}", LATER, NEXT, M),
        by_column(Last=M),
        LATER,
    ),
    "a range of hours": Published(
        "Delivery day,Hours,Price",
        lines("{:%F,%H:%M}-{:%H:%M},{}", LATER, NEXT, A),
        by_column(Price=A),
        LATER,
    ),
    "Green Button": Published(
        "Name,A CUSTOMER\nAccount Number,123\n\nTYPE,DATE,START TIME,END TIME,USAGE (kWh),NOTES",
        lines("Electric usage,{0:%F,%H:%M},{0:%H}:59,{1},", HOURS, A),
        by_column(**{"USAGE (kWh)": A}),
        HOURS,
    ),
    "NYISO": Published(
        "Time Stamp,Time Zone,Name,PTID,Load",
        lines("{:%m/%d/%Y %T},EDT,WEST,61752,{}", LATER, C)
        + lines("{:%m/%d/%Y %T},EDT,NORTH,61755,{}", LATER, B),
        {("WEST", "Load"): C, ("NORTH", "Load"): B},
        LATER,
    ),
    "settlement periods": Published(
        "SETTLEMENT_DATE,SETTLEMENT_PERIOD,ND",
        lines("{:%d-%b-%Y},{},{}", HALF_HOURS, [*range(1, 49)] * 2, LOAD),
        by_column(ND=LOAD),
        HALF_HOURS,
    ),
    "hour ending": Published(
        "Date,Hour Ending,Demand",
        lines("{:%F},{},{}", TWO_DAYS, HOUR_NUMBERS, LOAD[:48]),
        by_column(Demand=LOAD[:48]),
        ENDING,
    ),
    "times of day as columns": Published(
        f"Customer,Postcode,date,{across([*HALF_HOURS[1:49]], '{:%H:%M}')},Row Quality",
        [
            f"{customer},2076,{DAYS[13 + day]:%d/%m/%Y},{across(LOAD[48 * day :][:48])},"
            for customer in (1, 2)
            for day in (0, 1)
        ],
        by_column(**{"1": LOAD, "2": LOAD}),
        [time + timedelta(minutes=30) for time in HALF_HOURS],
    ),
    "numbered hours as columns": Published(
        f"Date,{across(range(1, 25))}",
        [f"{DAYS[13 + day]:%F},{across(LOAD[24 * day :][:24])}" for day in (0, 1)],
        by_column(all=LOAD[:48]),
        ENDING,
    ),
    "a range without spaces": Published(
        "Zeitraum;Wert",
        lines("{:%d.%m.%Y %H:%M}-{:%H:%M};{}", LATER, NEXT, M),
        by_column(Wert=M),
        LATER,
    ),
    "a name twice": Published(
        "Title,Usage export,,\n,,,\nStart Interval Date/Time,Meter Id,Usage,Usage",
        lines("{:%m/%d/%Y %H:%M},1,{},0.5", LATER, GAPPY, gap="-"),
        {("1", "Usage"): GAPPY, ("1", "Usage (2)"): [0.5] * COUNT},
        LATER,
    ),
}

PROGRAMS = {
    "Home Assistant": Published(
        "entity_id,state,last_changed",
        [
            *lines("switch.lamp,on,{:%FT%T}Z", HOURS),
            *lines("switch.pump,off,{:%FT%T}Z", HOURS),
            *lines("switch.fan,off,{:%FT%T}Z", HOURS),
            *lines("sensor.hall,{1},{0:%FT%H:%M}:05Z", HOURS, GAPPY, gap="unavailable"),
            *lines("sensor.power,{1},{0:%FT%H:%M}:40Z", HOURS, C),
        ],
        {("sensor.hall", "state"): GAPPY, ("sensor.power", "state"): C},
        HOURS,
        offsets={"sensor.hall": 5, "sensor.power": 40},
    ),
    "rooms that report in turn": Published(
        "time,room,temp",
        [
            f"{t:%FT%H:%M}:{5 * at:02}Z,r{at},{v}"
            for t, v in zip(HOURS, A, strict=True)
            for at in range(10)
        ],
        {(f"r{at}", "temp"): A for at in range(10)},
        HOURS,
        offsets={f"r{at}": 5 * at for at in range(10)},
    ),
    "InfluxDB": Published(
        INFLUX.format("double"),
        [
            *lines(",,0,2024-01-01T00:00:00Z,{:%FT%T}Z,{},temp,air,hall", HOURS, A),
            *lines(",,1,2024-01-01T00:00:00Z,{:%FT%T}Z,{},temp,air,attic", HOURS, D),
            "\n" + INFLUX.format("long"),
            *lines(",,2,2024-01-01T00:00:00Z,{:%FT%T}Z,{},co2,air,hall", HOURS, M),
        ],
        {("hall", "temp"): A, ("attic", "temp"): D, ("hall", "co2"): M},
        HOURS,
    ),
    "InfluxDB, pivoted": Published(
        ",result,table,_time,_measurement,room,temp,co2",
        lines(",,0,{:%FT%T}Z,air,hall,{},{}", HOURS, A, M)
        + lines(",,1,{:%FT%T}Z,air,attic,{},{}", HOURS, D, N),
        {("hall", "temp"): A, ("hall", "co2"): M, ("attic", "temp"): D, ("attic", "co2"): N},
        HOURS,
    ),
    "depths": Published(
        "date,depth,temp",
        lines("{:%F},0.5,{}", DAYS, D) + lines("{:%F},10,{}", DAYS, A),
        {("0.5", "temp"): D, ("10", "temp"): A},
        DAYS,
    ),
    "labels of any name": Published(
        "date,weather,branch,article,units",
        [
            f"{day:%F},{['sun', 'rain'][(at + len(ids)) % 3 > 0]},{ids},{N[at]}"
            for at, day in enumerate(DAYS)
            for ids in ("Soho,tea", "Soho,cake", "Camden,tea", "Camden,bagel")
        ],
        {(name, "units"): N for name in ("Soho/tea", "Soho/cake", "Camden/tea", "Camden/bagel")},
        DAYS,
    ),
    "numbered departments": Published(
        "Store,Dept,Date,Sales",
        [
            row
            for ids in ("1,1", "1,2", "2,1")
            for row in lines(ids + ",{:%F},{}", DAYS, N if ids == "1,1" else M)
        ],
        {("1/1", "Sales"): N, ("1/2", "Sales"): M, ("2/1", "Sales"): M},
        DAYS,
    ),
    "a pivot table": Published(
        f"Sum of sales\nRow Labels,{across(MONTHS, '{:%b-%y}')},Grand Total",
        [f"Tea,{across(MONTHLY)},1440", f"Cake,{across(MONTHLY)},1440"],
        by_column(Tea=MONTHLY, Cake=MONTHLY),
        MONTHS,
        foot=f"Grand Total,{across(2 * value for value in MONTHLY)},2880",
    ),
    "merged cells": Published(
        ",Bern,,Rome,\ndate,temp,rain,temp,rain",
        lines("{:%F},{},{},{},{}", DAYS, A, B, C, D),
        by_variable(**{"temp Bern": A, "rain Bern": B, "temp Rome": C, "rain Rome": D}),
        DAYS,
    ),
    "a transposed frame": Published(
        pd.DataFrame(columns=pd.DatetimeIndex(DAYS)).to_csv().strip(),
        [f"a,{across(A)}", f"b,{across(B)}"],
        by_column(a=A, b=B),
        DAYS,
    ),
    "numbered days": Published(
        f"item_id,store_id,{across(range(1, COUNT + 1), 'd_{}')}",
        [f"tea,CA_1,{across(N)}", f"cake,CA_1,{across(M)}"],
        by_column(**{"CA_1/tea": N, "CA_1/cake": M}),
        range(1, COUNT + 1),
    ),
    "weeks as ranges": Published(
        "Week,Visits",
        lines("{:%F} - {:%F},{}", DAYS[::7], [d + timedelta(6) for d in DAYS[::7]], M[:5]),
        by_column(Visits=M[:5]),
        DAYS[::7],
    ),
}

PUBLISHED = WEATHER | STATISTICS | MARKETS_AND_GRIDS | PROGRAMS


def log(count=600, **columns):
    """Events two minutes or so apart. A column is a function of a Random and the row."""
    chance, time, rows = random.Random(1), START, []
    for row in range(count):
        time += timedelta(seconds=1 + int(chance.expovariate(1 / 120)))
        rows.append({"time": time} | {name: cell(chance, row) for name, cell in columns.items()})
    return pd.DataFrame(rows)
