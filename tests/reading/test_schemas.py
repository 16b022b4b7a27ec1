"""A stream reads a later table as it read the first of that kind."""

from lagcast.reading import Schema, remember
from lagcast.reading.schema import SCHEMA_OF_STORED_SERIES
from tests.support.published import DAYS, A, N, lines
from tests.support.reading import read, refusal, rows, rows_of


class Stream:
    def __init__(self, *tables, **options):
        self.schemas = []
        for table in tables:
            self.send(table, **options)

    def send(self, table, **options):
        batch = read(table, schemas=self.schemas, **options)
        self.schemas = remember(self.schemas, batch.schema)
        return [row[1:] for row in rows_of(batch)]


def table(head, *templates):
    return "\n".join([head, *(line for text in templates for line in lines(text, DAYS, N))])


SALES = table("date,branch,units", "{:%F},Soho,{}", "{:%F},Camden,{}")


def test_a_row_in_another_format_order_and_letter_case_with_a_further_column():
    row = {"units": 3, "note": "late", "Branch": "Soho", "returns": 1, "Date": "2024-06-01"}
    assert Stream(SALES).send([row]) == [("Soho", "returns", 1), ("Soho", "units", 3)]


def test_options_are_remembered_and_stated_ones_win():
    first = "When,Where,Amount,Other,kind_id\n1,a,2,3,4"
    options = {"time_column": ["When"], "location_column": ["Where"]}
    stream = Stream(first, value_column=["Amount", "kind_id"], **options)
    assert stream.send(first) == [("a", "Amount", 2), ("a", "kind_id", 4)]
    assert stream.send(first, value_column=["Other"]) == [("a", "Other", 3)]
    assert stream.send(first) == [("a", "Amount", 2), ("a", "kind_id", 4)]


def test_the_date_order_and_the_decimal_mark_settle_only_what_is_open():
    schemas = Stream("date;v\n13/01/2024;0,5").schemas
    assert rows("date;v\n01/02/2024;1.234", schemas=schemas) == [
        ("2024-02-01T00:00:00", "v", "value", 1234)
    ]
    assert rows("date;v\n02/13/2024;1.5", schemas=schemas) == [
        ("2024-02-13T00:00:00", "v", "value", 1.5)
    ]


def test_numbers_stay_the_kind_of_time_that_they_were():
    row = [{"time": 2024050100, "location": "a", "value": 1}]
    unix = Stream([row[0] | {"time": 2024049999}]).schemas
    assert rows(row)[0][0] == "2024-05-01T00:00:00"
    assert rows(row, schemas=unix)[0][0] == "2034-02-20T12:08:20"
    seconds = Stream([row[0] | {"time": 0}], time_format="unix_s").schemas
    assert rows([row[0] | {"time": 60}], schemas=seconds)[0][0] == "1970-01-01T00:01:00"


def test_each_kind_of_table_has_its_own_layout():
    stream = Stream(table("date,promo", "{:%F},{}"), SALES, known_ahead=["promo"])
    assert stream.send("date,promo\n2024-06-01,1", known_ahead=["promo"]) == [("*", "promo", 1)]
    assert stream.send("date,branch,units\n2024-06-01,Soho,1") == [("Soho", "units", 1)]
    stream = Stream("date,store,promo\n1,a,1")
    assert stream.send("date,store,item,units\n1,a,b,2") == [("a/b", "units", 2)]


def test_a_column_of_values_is_not_judged_again():
    stream = Stream("\n".join(["time,value,limit", *lines("{},{},{}", DAYS, A, N)]))
    assert {row[0] for row in stream.send(table("time,value,limit", "{},{},5"))} == {
        "value",
        "limit",
    }


def test_a_row_counter_does_not_become_an_id_and_one_word_does_not_end_a_variable():
    assert Stream("id,time,v\n1,1,5\n2,2,5\n3,3,5").send("id,time,v\n4,4,5") == [("v", "value", 5)]
    stream = Stream([{"time": 1, "site": "a", "temp": "error", "wind": 2}])
    assert stream.send([{"time": 2, "site": "a", "temp": 9}]) == [("a", "temp", 9)]


def test_a_short_first_batch_of_a_live_feed_settles_no_more_than_it_shows():
    first = [{"time": at, "value": 1, "battery": 100, "pump_state": "on"} for at in range(9)]
    later = [{"time": 9, "value": 2, "battery": 99, "pump_state": "off"}]
    assert Stream(first).send(later) == [("battery", "value", 99), ("value", "value", 2)]
    assert Stream("time,entity_id,v\n1,a,1\n2,b,1").send("time,entity_id,v\n3,a,1")[0][0] == "a"
    assert Stream("time,room,v\n1,a,1\n2,b,1").send("time,room,v\n3,a,1\n3,b,1")[0][0] == "a"


def test_a_log_is_still_counted_when_a_row_lacks_its_id():
    stream = Stream("time,trip_id,fare\n1,7,2.5", events=True)
    assert stream.send("time,fare\n2,4", events=True) == [("all", "fare", 4), ("all", "value", 1)]


def test_a_file_for_each_branch_does_not_replace_the_first():
    soho, camden = (table("date,branch,units", "{:%F}," + name + ",{}") for name in ("S", "C"))
    stream = Stream(soho)
    assert "(--location-column) to 'branch'" in refusal(camden, schemas=stream.schemas).cause
    assert stream.send("date,branch,units\n2024-06-01,renamed,1") == [("units", "value", 1)]
    assert stream.send("date,branch,units\n2020-01-01,archive,1") == [("units", "value", 1)]
    assert stream.send(camden, location_column=["branch"])[0][0] == "C"
    assert stream.send(soho)[0][0] == "S"


def test_files_of_other_stations_may_have_other_labels():
    stream = Stream(table("date,station,town,rain", "{:%F},1,Bern,{}"))
    assert stream.send(table("date,station,town,rain", "{:%F},2,Rome,{}"))[0][0] == "2"


def test_a_stream_from_before_schemas_goes_on_with_its_series():
    def ids(table, *held):
        return [row[1] for row in rows(table, schemas=[SCHEMA_OF_STORED_SERIES], held=held)]

    feed = "entity_id,state,QN,last_changed\nsensor.a,2,3,2024-05-01"
    assert ids(feed, "state", "QN", "value") == ["QN", "state"]
    assert ids("date,00:30,01:00\n2024-05-01,1,2", "00:30", "01:00") == ["00:30", "01:00"]
    assert ids("date,units,price\n2024-05-01,1,2", "units", "price") == ["price", "units"]
    assert ids("time,location,v\n1,Москва,1".encode("cp1251")) == ["Ìîñêâà"]
    assert rows("time,v\n2024050100,1", schemas=[SCHEMA_OF_STORED_SERIES])[0][0].startswith("2034")


def test_a_layout_as_it_was_first_stored_is_a_schema():
    stored = {"time_column": ["date"], "unused": ["branch"], "labels": {"branch": "S"}}
    known = {"schemas": [Schema(**stored, span=(0, 2**62))], "held": ["units", "price", "value"]}
    later = "Date,Branch,Units,Price\n2024-05-01,{},1,2"
    assert [row[1:3] for row in rows(later.format("S"), **known)] == [
        ("price", "value"),
        ("units", "value"),
    ]
    assert "could replace" in refusal(later.format("C"), **known).cause


def test_a_name_that_differs_only_in_case_or_spacing_is_the_same_column():
    stream = Stream("Date,Shop,Product,Units sold,A+\n1,a,b,2,3")
    batch = read(
        "date,SHOP,product,units_sold,A-,PRICE\n2,a,b,4,5,6",
        schemas=stream.schemas,
        known_ahead=["price"],
    )
    assert batch.observations.variables == ("Units sold", "A-", "price")
    assert batch.attributes == {"a/b": {"Shop": "a", "Product": "b"}}
    assert batch.roles["PRICE"] == "known_ahead"


def test_names_that_a_stream_or_a_table_has_in_both_cases_stay_apart():
    assert Stream("time,site,CO,Co\n1,a,2,3").send("time,site,Co\n2,a,4") == [("a", "Co", 4)]
    both = Stream("time,site,CO\n1,a,2").send("time,site,Co,CO\n2,a,4,5")
    assert both == [("a", "CO", 5), ("a", "Co", 4)]


def test_a_column_or_an_id_is_renamed_now_and_in_later_tables():
    stream = Stream("date,shop,product,units\n1,Café,tea,2")
    later = "date,Filiale,product,Qty\n2,Cafe,tea,3"
    pairs = ["Filiale=shop", "Qty=units", "Cafe=Café"]
    assert stream.send(later, rename=pairs) == stream.send(later) == [("Café/tea", "units", 3)]
    assert stream.send([{"time": 3, "location": "Cafe", "value": 1}]) == [("Café", "value", 1)]
    assert stream.send("time,site,a=b\n1,x,2", rename=["a=b=c=d"]) == [("x", "c=d", 2)]
    assert "two columns" in refusal("time,a,b\n1,2,3", rename=["a=b"]).cause
