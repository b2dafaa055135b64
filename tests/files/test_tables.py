import csv
import io
from unittest import mock

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from meanwidth.core.encoding import ReadingNote
from meanwidth.files import cells
from meanwidth.files.arrays import read_array
from meanwidth.files.sources import Source
from meanwidth.files.tables import Dialect, open_table

pytestmark = pytest.mark.filterwarnings("ignore::meanwidth.core.encoding.ReadingNote")

NAMES = ("Größe", "dose (µg)", "y")
VALUES = [[50, 1.25, 1200.5], [61, -2.5, 1340.25], [47, 0.125, 990.125], [55, 3e-20, -7]]
BODY = "50,1.25,1200.5\n61,-2.5,1340.25\n47,0.125,990.125\n55,3e-20,-7\n"
CLEAN = ",".join(NAMES) + "\n" + BODY
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def saved(tmp_path):
    def save(content, name="t.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(tmp_path / name)

    return save


def read(path, wanted=(), **dialect):
    table = open_table(Source.parse(path), Dialect(**dialect), wanted=wanted)
    return table.names and tuple(table.names), table.numbers(range(table.width)).tolist()


def quoted(text, delimiter):
    out = io.StringIO()
    rows = csv.reader(text.splitlines(), delimiter=delimiter)
    csv.writer(out, quoting=csv.QUOTE_ALL).writerows(rows)
    return out.getvalue()


def labelled(text, label):
    return "".join(label.format(i) + line for i, line in enumerate(text.splitlines(True), 1))


SAVED_FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "decimal commas in quotes": quoted(EUROPEAN, ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "thousands points": EUROPEAN.replace("1200", "1.200").replace("1340", "1.340"),
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"'),
    "thousands spaces": EUROPEAN.replace("1200", "1\N{NO-BREAK SPACE}200"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows": EUROPEAN.replace("\n", "\r\n").encode("cp1252"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "title": "Trial 7, second visit\n\n" + CLEAN,
    "padded title": "Trial 7;;\n;;\n" + EUROPEAN,
    "export details": "Exported,2024-01-02\nRows,4\n\n" + CLEAN,
    "Excel's separator line": "sep=;\n" + EUROPEAN,
    "empty rows": CLEAN.replace("\n61", "\n\n,,\n  \n61") + ",,\n\n",
    "padding": CLEAN.replace(",", " , "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "left margin": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "row labels": "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
    "comment header": "# " + CLEAN,
    "R": '"' + '" "'.join(NAMES) + '"\n' + labelled(BODY.replace(",", " "), '"{}" '),
    "R with commas": CLEAN.replace(BODY, labelled(BODY, '"{}",')),
    "R without quotes": CLEAN.replace(BODY, labelled(BODY, "{},")).replace(",", "\t"),
    "minus sign": CLEAN.replace("-2", "\N{MINUS SIGN}2"),
}


@pytest.mark.parametrize("wanted", [(), ("Y",)])
@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_table_reads_the_same_however_it_was_saved(saved, form, wanted):
    assert read(saved(SAVED_FORMS[form]), wanted) == (NAMES, VALUES)


@pytest.mark.parametrize(
    "text",
    [
        BODY,
        "A title\n\n" + BODY,
        BODY.replace(",", "   "),
        "# made by hand\n" + BODY,
        EUROPEAN.partition("\n")[2],
    ],
)
def test_a_matrix_needs_no_header(saved, text):
    assert read(saved(text)) == (None, VALUES)


@given(
    arrays(float, st.tuples(st.integers(1, 6), st.integers(2, 5)), elements=st.floats(-1e99, 1e99)),
    st.sampled_from([",", ";", "\t", " "]),
)
def test_numbers_come_back_bit_for_bit(tmp_path_factory, matrix, separator):
    path = tmp_path_factory.mktemp("table") / "A.txt"
    np.savetxt(path, matrix, delimiter=separator)
    assert read_array(str(path)).tolist() == matrix.tolist()


@settings(max_examples=200)
@given(st.text("0123456789.,-+e_ nai", max_size=7), st.sampled_from(cells.DECIMAL_MARKS))
def test_reading_in_bulk_agrees_with_reading_cell_by_cell(tmp_path_factory, cell, decimal):
    path = tmp_path_factory.getbasetemp() / "cell.csv"
    path.write_text(f"a;b;c\n1;2;3\n4;{cell};6\n")
    if (value := cells.to_number(cell, decimal)) is None:
        with pytest.raises(ValueError, match="row 3, column 'b'"):
            read(str(path), decimal=decimal)
    else:
        assert read(str(path), decimal=decimal)[1] == [[1, 2, 3], [4, value, 6]]


def test_a_remark_of_several_lines_in_a_column_that_is_not_read(saved):
    text = 'a,remark,y\n1,"first\n7,8,9\nthird",2\n3,#4,5\n6,"x\ny",7\n'
    table = open_table(Source.parse(saved(text)), Dialect(), wanted=["y"])
    assert table.numbers([0, 2]).tolist() == [[1, 2], [3, 5], [6, 7]]


@pytest.mark.parametrize("index", [True, False])
def test_the_numbers_that_pandas_writes_as_names_are_not_data(tmp_path, index):
    matrix = np.random.default_rng(0).normal(size=(5, 3))
    pd.DataFrame(matrix).to_csv(tmp_path / "A.csv", index=index)
    with pytest.warns(ReadingNote, match="taken as names"):
        assert read(str(tmp_path / "A.csv")) == (("0", "1", "2"), matrix.tolist())


def test_a_title_that_is_a_number(saved):
    assert read(saved("2024\n" + CLEAN), ["y"]) == (NAMES, VALUES)


def test_a_row_that_merely_counts_is_data(saved):
    assert read(saved("0,1\n1,0\n")) == (None, [[0, 1], [1, 0]])


def test_names_that_are_numbers(saved):
    spectra = saved("900,902,904,octane\n0.5,0.25,0.75,88\n0.25,0.5,0.5,85\n")
    assert read(spectra, ["octane"])[0] == read(spectra, header=True)[0]
    assert read(spectra, ["octane"])[0] == ("900", "902", "904", "octane")
    with pytest.raises(ValueError, match=r"row 1, column 4.*--header"):
        read(spectra)


def test_the_header_that_numpy_writes(tmp_path):
    np.savetxt(tmp_path / "t.txt", VALUES, header="a b c")
    assert read(str(tmp_path / "t.txt"), ["c"]) == (("a", "b", "c"), VALUES)


@pytest.mark.parametrize(
    "text",
    [
        "1.5\n-2\n3.25\n",
        "1.5,-2,3.25\n",
        "y\n1.5\n-2\n3.25\n",
        "y,1.5,-2,3.25\n",
        "a,b,c\n1.5,-2,3.25\n",
        "1,5\r\n-2\r\n3,25\r\n",
        "y\n1,5\n-2,0\n3,25\n",
        "1,5;-2;3,25\n",
        ",0\n0,1.5\n1,-2\n2,3.25\n",
    ],
)
def test_a_vector_is_a_row_or_a_column(saved, text):
    assert read_array(saved(text), vector=True).ravel().tolist() == [1.5, -2, 3.25]


def test_counted_rows_are_not_decimal_commas(saved):
    assert read_array(saved("1,15\n2,25\n3,40\n"), vector=True).shape == (3, 2)


def test_complex_numbers_from_numpy_and_matlab(saved):
    text = " (1.5+2j), (-1e-3-4j)\n3-0.5i,2\n"
    assert read(saved(text)) == (None, [[1.5 + 2j, -1e-3 - 4j], [3 - 0.5j, 2]])


def test_a_column_of_true_and_false(saved):
    with pytest.warns(ReadingNote, match="'a', 'T' are read as 1 and 0"):
        assert read(saved("a,T,y\nTRUE,F,1\nfalse,T,2\n"))[1] == [[1, 0, 1], [0, 1, 2]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("-2.5", ""), r"t\.csv, row 3, column 'dose \(µg\)': the value is missing"),
        (CLEAN.replace("-2.5", "NA"), "row 3.*missing.*fill it in"),
        (CLEAN.replace("-2.5", "nan"), "row 3.*missing"),
        (CLEAN.replace("-2.5", "inf"), "row 3.*not finite"),
        (CLEAN.replace("-2.5", "high"), "row 3.*'high' is not a number.*--drop"),
        (CLEAN.replace("-2.5", "true"), "row 3.*'true' is not a number"),
        (CLEAN.replace("-2.5", "(2.5)"), "row 3.*not a number"),
        (CLEAN.replace("-2.5", "2_5"), "row 3.*not a number"),
        (CLEAN.replace(",-7", ""), "row 5, column 'y'.*missing"),
        (CLEAN.replace("1340", "1,340"), "row 3, column 4.*no name"),
        (CLEAN.replace("Größe", "y"), "columns 1 and 3 have the duplicate name 'y'"),
        (CLEAN.replace("\n50", "\ncm,mg,-\n50"), "row 2.*units"),
        (EUROPEAN.replace("-2,5", "-2.5"), "row 3.*decimal mark"),
        (BODY.replace("50,", ",", 1), "row 1, column 1.*missing"),
        (BODY.replace("1.25", "x"), "row 1, column 2: 'x' is not a number"),
        ("a;y\n1.234;5\n2.500;6\n", r"row 2, column 1: '1\.234' is ambiguous.*--decimal"),
        ("a\ty\n1,234\t5\n2,500\t6\n", "ambiguous"),
        ("b\nabout 1.5\n2\n3\n", "row 2, column 'b': 'about 1.5' is not a number"),
        ("id,y\n1,1,200\n2,3,400\n", "row 2, column 3.*no name"),
        ("a,y\n" + "1,2\n" * 70 + "1,2,,,5\n", "row 72, column 5.*no name"),
        (",b\nann,NA\nbob,2\neve,3\n", "row 2, column 'b': the value is missing"),
        ("a,b\n1.5,high\n2,3\n", "row 2, column 'b': 'high' is not a number"),
        ("a,b,y\n", "no rows"),
        ("\n\n", "is empty"),
        ("", "is empty"),
    ],
)
def test_what_is_unusable_is_refused_with_its_place(saved, text, message):
    with pytest.raises(ValueError, match=message):
        read(saved(text), ["y"] if "y" in text else [])


def test_the_user_settles_what_is_ambiguous(saved):
    path = saved("a;y\n1.234;5\n")
    assert read(path, decimal=".")[1] == [[1.234, 5]]
    assert read(path, decimal=",")[1] == [[1234, 5]]
    assert read(saved("вес,y\n1,2\n".encode("cp1251")), encoding="cp1251")[0] == ("вес", "y")


@pytest.mark.parametrize("last", ["Total,3,4", "Gesamt,15,30"])
def test_a_total_is_noticed_though_its_label_is_not_read(saved, last):
    text = "id,a,y\n" + "".join(f"{i},{i},{2 * i}\n" for i in range(1, 6)) + last
    with pytest.raises(ValueError, match="row 7: this is a total"):
        open_table(Source.parse(saved(text)), Dialect()).numbers([1, 2])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SAVED_FORMS["title"], "skipped the title"),
        (SAVED_FORMS["row labels"], "column 1 is taken as labels"),
        ("y\n1\n\n3\n", "skipped 1 empty row"),
        ("y\n\n2\n3\n", "skipped 1 empty row"),
    ],
)
def test_nothing_is_left_out_silently(saved, text, message):
    with pytest.warns(ReadingNote, match=message):
        read(saved(text))


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return str(path)


def test_a_workbook_with_notes_a_title_and_numbers_stored_as_text(tmp_path):
    rows = [["Trial"], [], [None, *NAMES], *([None, str(a), b, c] for a, b, c in VALUES)]
    path = workbook(tmp_path / "b.xlsx", Notes=[["see the data"]], Data=rows)
    assert read(path) == (NAMES, VALUES)


def test_one_of_several_sheets_must_be_named_or_hold_the_target(tmp_path):
    path = workbook(tmp_path / "b.xlsx", First=[["u", "v"], [1, 2]], Second=[NAMES, *VALUES])
    with pytest.raises(ValueError, match="'First', 'Second'; name the sheet"):
        read(path)
    assert read(path, ["y"]) == read(f"{path}:second") == (NAMES, VALUES)
    assert read_array(f"{path}:First:v").tolist() == [[2]]


def test_parquet(tmp_path):
    frame = pd.DataFrame(VALUES, columns=NAMES, index=[7, 3, 9, 1])
    frame.to_parquet(tmp_path / "t.parquet")
    assert read(str(tmp_path / "t.parquet")) == (NAMES, VALUES)
    frame.assign(y=[1, None, 2, 3]).to_parquet(tmp_path / "t.parquet")
    with pytest.raises(ValueError, match="row 2, column 'y': the value is missing"):
        read(str(tmp_path / "t.parquet"))
    frame.assign(y=list("abcd")).to_parquet(tmp_path / "t.parquet")
    with pytest.raises(ValueError, match="row 1, column 'y': 'a' is not a number"):
        read(str(tmp_path / "t.parquet"))


@pytest.mark.parametrize("name", ["€", "°C", "\N{MINUS SIGN}x", "Größe"])
def test_a_short_utf8_file_is_not_taken_for_windows_text(saved, name):
    assert read(saved(f"{name}\n\N{MINUS SIGN}1.5\n2.5\n")) == ((name,), [[-1.5], [2.5]])


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "top", ["a,y\n", '"a","y"\n', '"Two\nlines"\n\na,y\n', '"a,", "y,"\n', 'a, "y\nz"\n', ""]
)
def test_no_row_is_lost_below_any_top(saved, top, end):
    text = top + "".join(f"{i}.5,{i}\n" for i in range(80)) + ",,,,,\n"
    assert read(saved(text.replace("\n", end)))[1] == [[i + 0.5, i] for i in range(80)]


def test_a_long_column_of_words_is_examined_once_for_each_word(saved, monkeypatch):
    path = saved("id,ward,smoker,y\n" + "".join(f"{i},w{i % 3},TRUE,0.5\n" for i in range(9000)))
    for name in ("to_number", "is_missing", "is_empty"):
        monkeypatch.setattr(cells, name, mock.Mock(wraps=getattr(cells, name)))
    table = open_table(Source.parse(path), Dialect())
    frame = table.variables(table.columns_but(()))
    assert frame.iloc[-1].to_dict() == {"ward": "w2", "smoker": 1, "y": 0.5}
    assert max(f.call_count for f in (cells.to_number, cells.is_missing, cells.is_empty)) < 3000


def test_a_late_flaw_in_a_file_that_is_parsed_in_pieces(saved):
    body = "a,y\n" + "1.5,2\n" * 300_000
    table = open_table(Source.parse(saved(body + "\N{MINUS SIGN}1,3\n")), Dialect())
    assert table.numbers([0]).sum() == 1.5 * 300_000 - 1
    with pytest.raises(ValueError, match="row 300002, column 'a': 'True' is not a number"):
        read(saved(body + "True,3\n"))


@pytest.mark.parametrize(
    ("labels", "last", "is_summary"),
    [
        ("good poor average good poor average", "9,4", False),
        ("good poor good good poor average", "9,4", False),
        ("total part total part part total", "9,4", False),
        ("good poor good good poor Average", "3,6", True),
        ("north south north north south Total", "9,4", True),
        ("north north Total south south Total", "9,18", True),
    ],
)
def test_a_category_may_be_called_average(saved, labels, last, is_summary):
    numbers = [*(f"{i},{2 * i}" for i in range(1, 6)), last]
    text = "".join(f"{label},{row}\n" for label, row in zip(labels.split(), numbers, strict=True))
    table = open_table(Source.parse(saved("kind,a,y\n" + text)), Dialect())
    if is_summary:
        with pytest.raises(ValueError, match="total or an average"):
            table.numbers([1, 2])
    else:
        assert table.numbers([1, 2])[-1].tolist() == [9, 4]


@pytest.mark.parametrize(
    "column",
    [
        pd.Categorical(["10", "20", None, "50"]),
        pd.Categorical([1, 2, 3, 1]),
        pd.date_range("2020", periods=4),
        pd.to_timedelta([1, 2, 3, 4], "ns"),
        pd.array([True, False, None, True]),
        pd.Series([[1], [2, 3], [4], [5]]),
    ],
    ids=lambda column: str(column.dtype),
)
def test_parquet_gives_no_numbers_for_categories_dates_or_nulls(tmp_path, column):
    pd.DataFrame({"dose": column}).to_parquet(tmp_path / "t.parquet")
    with pytest.raises(ValueError, match="column 'dose'"):
        read(str(tmp_path / "t.parquet"))


def test_labels_stay_as_written_and_none_may_be_missing(saved, tmp_path):
    assert read_array(saved("1.1\n1.10\n01\n"), labels=True).tolist() == [["1.1"], ["1.10"], ["01"]]
    pd.DataFrame({"g": pd.Categorical(["a", None, "b"])}).to_parquet(tmp_path / "g.parquet")
    files = [saved("a\nNA\nb\n", "r.csv"), str(tmp_path / "g.parquet")]
    for file in files:
        with pytest.raises(ValueError, match=r"row 2.*label is missing"):
            read_array(file, labels=True)
