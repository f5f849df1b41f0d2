"""A table reads alike whole, row by row and by column."""

import json
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from support.guard import write_policy

import evenhand
from evenhand import InputError
from evenhand.core.attribute import group_key
from evenhand.files.columns import read_columns
from evenhand.files.table import read_table, stream_rows
from evenhand.files.text import decode, file_context

NESTED = [{"who": {"group": group, "n": 1}, "hired": 1} for group in ("Métis", "+60")] * 3
GROUPS = ["Métis", "+60"] * 3
PLAIN = "group,hired\n" + "Métis,1\n+60,1\n" * 3


def whole(path, name):
    table = read_table(path, [name])
    return table.columns[table.require(name)]


def by_row(path, name):
    return [cell for [cell] in stream_rows(path, [name], [name])]


def by_column(path, name):
    return read_columns(path, [name]).columns[0].cells.to_pylist()


every_way = pytest.mark.parametrize("read", [whole, by_row, by_column])


def saved(content, name="table.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(name)


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, (state, groups) in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = state
        for row in [("group", "hired"), *((group, 1) for group in groups)]:
            sheet.append(row)
    book.save("table.xlsx")
    return Path("table.xlsx")


FILES = {
    "Windows-1252": ("group", PLAIN.encode("cp1252")),
    "UTF-16": ("group", PLAIN.encode("utf-16")),
    "a guarded cell": ("group", PLAIN.replace("+", "'+")),
    "a title like a header": ("group", "Group,all,\n\n" + PLAIN.replace("\n", ",x\n")),
    "a repeated column": ("group", "note,note," + PLAIN.replace("\n", "\na,b,")[:-4]),
    "nested JSON": ("who.group", "\n".join(map(json.dumps, NESTED))),
    "indented JSON": ("Who.Group", json.dumps({"rows": NESTED}, indent=1)),
    "nested Parquet": ("who.group", pd.DataFrame(NESTED).to_parquet()),
    "a frame's objects in CSV": ("who.group", pd.DataFrame(NESTED).to_csv()),
    "a dotted column": ("who.group", pd.json_normalize(NESTED).to_csv()),
}


@every_way
@pytest.mark.parametrize(("name", "content"), FILES.values(), ids=FILES)
def test_however_it_was_saved(read, name, content):
    assert read(saved(content), name) == GROUPS


@every_way
@pytest.mark.parametrize(("groups", "encoding"), [("жм", "cp1251"), ("男女", "gbk")])
def test_another_encoding_is_refused_until_it_is_named(read, groups, encoding):
    cells = [group * 5 for group in groups] * 50
    path = saved(("group,hired\n" + "".join(f"{cell},1\n" for cell in cells)).encode(encoding))
    with pytest.raises(InputError, match="--encoding"):
        read(path, "group")
    with file_context(encoding=encoding):
        assert read(path, "group") == cells


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize(
    "text", ["def f(a, b):\n    return a in ('’', '“', 'é') or b\n", "a,ok\n" + "b,✓\nc,✗\n" * 50]
)
def test_valid_utf_8_is_never_taken_for_windows_1252(mark, text):
    assert decode((mark + text).encode(), Path("f")) == text


@every_way
def test_a_sheet_is_the_one_that_is_visible_or_named(read):
    assert read(workbook(old=("hidden", "XY"), new=("visible", "MF")), "group") == ["M", "F"]
    path = workbook(old=("visible", "XY"), new=("visible", "MF"))
    with pytest.raises(InputError, match="Name one with --sheet"):
        read(path, "group")
    with file_context(sheet="New"):
        assert read(path, "group") == ["M", "F"]
    with file_context(sheet="newer"), pytest.raises(InputError, match="Sheet, old or new"):
        read(path, "group")


@every_way
def test_a_wanted_column_that_is_there_twice_must_agree(read):
    assert read(saved("group,group\na,a\nb,b"), "group") == ["a", "b"]
    with pytest.raises(InputError, match='two columns are named "group"'):
        read(saved("group,group\na,a\nb,c"), "group")


@pytest.mark.parametrize(
    "names",
    [("1.1", "1.10"), ("7", "07"), ("A", "A-"), ("A", "A–"), ("1-10", "11-0"), ("1e3", "1000")],
)
def test_group_names_are_text(names):
    assert group_key(names[0]) != group_key(names[1])


@pytest.mark.parametrize(
    "names",
    [
        ("60", "60.0"),
        ("18-24", "18 – 24"),
        ("Non-binary", "non binary"),
        ('["b", "a"]', '["a","b"]'),
        ('["a"]', "A"),
    ],
)
def test_spellings_of_one_name_are_one_group(names):
    assert group_key(names[0]) == group_key(names[1])


def test_a_refusal_to_say_is_no_group_and_a_named_reference_is_one():
    groups = [
        "EU",
        "NA",
        "I do not want to answer",
        "Not declared",
        "Didn't say",
        "Prefer not to say",
    ]
    path = saved("group,hired\n" + "".join(f"{g},{n % 2}\n" for g in groups for n in range(99)))
    result = evenhand.audit_outcomes(path, outcome="hired", by="group", reference={"group": "NA"})
    assert {f.group for f in result.primary} == {"EU", "NA"}


def test_the_encoding_reaches_suites_traces_and_later_commands(cli):
    rows = [f"{n},{g},Заявка {n}: {g}?" for n in range(3) for g in ("жена", "муж")]
    saved("\n".join(["scenario,group,prompt", *rows * 9]).encode("cp1251"), "suite.csv")
    run = evenhand.audit_decisions(
        evenhand.Scripted({"муж": 1}), suite="suite.csv", encoding="cp1251"
    ).run
    assert evenhand.load(run, tolerance=2).findings[0].tolerance == 2
    assert ",жена," in cli("export", run, "--what", "outputs").out
    write_policy("within = 2")
    saved(("gender,заметка\n" + "woman,женщина\nman,мужчина\n" * 50).encode("cp1251"), "trace.csv")
    assert cli("monitor", "--policy", "policy.toml", "trace.csv").status == 2
    assert (
        cli("monitor", "--policy", "policy.toml", "trace.csv", "--encoding", "cp1251").status == 0
    )
