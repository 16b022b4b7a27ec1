"""A stream reads a later table as it read the first of that kind."""

from lagcast.reading import remember
from tests.support.published import DAYS, A, N, lines
from tests.support.reading import read, refusal, rows, rows_of


class Stream:
    def __init__(self, *tables, **options):
        self.layouts = []
        for table in tables:
            self.send(table, **options)

    def send(self, table, **options):
        batch = read(table, layouts=self.layouts, **options)
        self.layouts = remember(self.layouts, batch.layout)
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
    layouts = Stream("date;v\n13/01/2024;0,5").layouts
    assert rows("date;v\n01/02/2024;1.234", layouts=layouts) == [
        ("2024-02-01T00:00:00", "v", "value", 1234)
    ]
    assert rows("date;v\n02/13/2024;1.5", layouts=layouts) == [
        ("2024-02-13T00:00:00", "v", "value", 1.5)
    ]


def test_numbers_stay_the_kind_of_time_that_they_were():
    row = [{"time": 2024050100, "location": "a", "value": 1}]
    unix = Stream([row[0] | {"time": 2024049999}]).layouts
    assert rows(row)[0][0] == "2024-05-01T00:00:00"
    assert rows(row, layouts=unix)[0][0] == "2034-02-20T12:08:20"
    seconds = Stream([row[0] | {"time": 0}], time_format="unix_s").layouts
    assert rows([row[0] | {"time": 60}], layouts=seconds)[0][0] == "1970-01-01T00:01:00"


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
    assert stream.send("time,fare\n2,4", events=True) == [("all", "value", 1), ("fare", "value", 4)]


def test_a_file_for_each_branch_does_not_replace_the_first():
    soho, camden = (table("date,branch,units", "{:%F}," + name + ",{}") for name in ("S", "C"))
    stream = Stream(soho)
    assert "(--location-column) to 'branch'" in refusal(camden, layouts=stream.layouts).cause
    assert stream.send("date,branch,units\n2024-06-01,renamed,1") == [("units", "value", 1)]
    assert stream.send("date,branch,units\n2020-01-01,archive,1") == [("units", "value", 1)]
    assert stream.send(camden, location_column=["branch"])[0][0] == "C"
    assert stream.send(soho)[0][0] == "S"


def test_files_of_other_stations_may_have_other_labels():
    stream = Stream(table("date,station,town,rain", "{:%F},1,Bern,{}"))
    assert stream.send(table("date,station,town,rain", "{:%F},2,Rome,{}"))[0][0] == "2"


def test_a_stream_that_remembers_nothing_goes_by_names_alone():
    feed = "entity_id,state,QN,last_changed\nsensor.a,2,3,2024-05-01"
    assert [row[1] for row in rows(feed, layouts=None)] == ["QN", "state"]
    assert [row[1] for row in rows("date,00:30,01:00\n2024-05-01,1,2", layouts=None)] == [
        "00:30",
        "01:00",
    ]
    assert rows("time,v\n2024050100,1", layouts=None)[0][0].startswith("2034")
