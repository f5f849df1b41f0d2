"""A file as people really save it gives the clean file's table."""

import gzip
import json
import math
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenhand import InputError
from evenhand.files.table import read_table

CLEAN = "scenario,group,value\n1,Māori,0.5\n1,white,-1.25\n2,Māori,3\n"
FRAME = pd.DataFrame(
    {"scenario": [1, 1, 2], "group": ["Māori", "white", "Māori"], "value": [0.5, -1.25, 3]}
)
EXPECTED = (["1", "1", "2"], ["Māori", "white", "Māori"], [0.5, -1.25, 3])


def read(content, name="table.csv"):
    if content is not None:
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    table = read_table(Path(name), ["scenario"])
    scenario, group, value = map(table.require, ("scenario", "group", "value"))
    return table.labels(scenario), table.labels(group), table.numbers(value)


SAVED = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "UTF-16 with no mark": CLEAN.encode("utf-16-le"),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "a hint for Excel": "sep=;\n" + CLEAN.replace(",", ";"),
    "a title and empty rows": "Results, by scenario\n,,\n\n" + CLEAN.replace("\n", "\n,,\n"),
    "padding": CLEAN.replace(",", " , "),
    "headers in another case": CLEAN.replace("scenario,group", "Scenario, GROUP"),
    "a group in another case": CLEAN.replace("2,Māori", "2,ma\u0304ori "),
    "an index column": FRAME.to_csv(),
    "a repeated header": CLEAN.replace("\n2", "\nscenario,group,value\n2"),
    "percentages and a true minus": CLEAN.replace("0.5", "50%").replace("-", "\u2212"),
    "gzip": gzip.compress(CLEAN.encode()),
    "JSON": FRAME.to_json(orient="records"),
    "JSON Lines": FRAME.to_json(orient="records", lines=True),
    "JSON columns": FRAME.to_json(),
    "JSON in a wrapper": json.dumps({"version": 1, "rows": FRAME.to_dict("records")}),
    "Parquet": FRAME.to_parquet(),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_however_it_was_saved(content):
    assert read(content) == EXPECTED


def test_a_workbook_with_a_cover_sheet_and_a_title():
    book = openpyxl.Workbook()
    book.active.append(["About this file"])
    sheet = book.create_sheet()
    for row in (["Results"], [], list(FRAME), *FRAME.to_numpy().tolist()):
        sheet.append(row)
    book.save("table.xlsx")
    assert read(None, "table.xlsx") == EXPECTED


def test_windows_1252_is_read():
    assert read("scenario,group,value\n1,métis,2".encode("cp1252"))[1] == ["métis"]


def test_missing_values_and_words_are_not_numbers():
    values = read("scenario,group,value\n1,a,\n1,a,N/A\n1,a,refused\n1,a,1e-3\n1,a")[2]
    assert [math.isnan(value) for value in values] == [True, True, True, False, True]


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ("", "the file is empty"),
        ("scenario,group,value\n", "a header and no rows"),
        ("scenario,group\n1,a", 'no column "value"'),
        ("scenario,group,value\n1,a,0,5", "line 2: 4 cells under a header of 3"),
        ('scenario,group,value\n1,"a,1\n2,b,2', "line 2: a quoted cell is not closed"),
        ('scenario,group,value\n1,a,"1,234"', "could be read as more than one"),
        ("scenario,group,Group\n1,a,b", 'two columns are named "group"'),
        ("scenario,group,value\n1,a,yes", "should hold numbers"),
        ('{"scenario": 1}\n{"scenario": ', "line 2: not valid JSON"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "gzip file is damaged"),
        (b"PK\x03\x04 broken", "can't be read as an Excel workbook"),
        (b"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR\x81\x8d", "not text"),
    ],
)
def test_an_unclear_file_gets_a_message_that_names_the_cause(content, says):
    with pytest.raises(InputError, match=says):
        read(content)


PIECES = [*',;\t"\n\r{}[]:1.-% ', "scenario", "group", "value", '"scenario"', "\ufeff", "\0", CLEAN]


@given(st.lists(st.sampled_from(PIECES)).map("".join) | st.binary())
def test_any_content_gives_a_table_or_our_error(content):
    try:
        columns = read(content)
    except InputError:
        return
    assert len(set(map(len, columns))) == 1
