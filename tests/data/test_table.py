import json
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mofkit_data.errors import InputError
from mofkit_data.io.table import categories, find_column, has_ids, is_table, numbers, read_table, same_id

A, B, C = "[Zn].O=CO&&pcu.cat0", "[Cu].N#CC#N MOFid-v1.nbo,fof.cat0;b", "[Co]&&sod.cat0"
ROWS = [["007", A, "3.55"], ["1e3", B, "-0.87"], ["NA", C, None]]
NAMES = ["id", "mofid", "gap"]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")

    def read(text, suffix=".csv", **options):
        path = folder / f"table{suffix}"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return read_table(path, **options)

    return read


def rows_of(table):
    return [list(row.values()) for row in table.to_pylist()]


@settings(max_examples=200)
@given(
    separator=st.sampled_from(",;\t|"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    title=st.sampled_from([[], ["Band gaps, March", ""], ["# made by hand"]]),
    header=st.sampled_from([None, NAMES, [" ID", "MOFid ", "gap"], ["Name", "string", "gap"]]),
    habits=st.sets(st.sampled_from(["bom", "quotes", "commas", "empty rows", "short rows", "padding"])),
)
def test_every_way_of_saving_gives_the_same_rows(read, separator, ending, title, header, habits):
    def line(cells):
        cells = [cell or "" for cell in cells if cell or "short rows" not in habits]
        quoted = [f'"{cell}"' if "quotes" in habits or separator in cell else cell for cell in cells]
        return separator.join(quoted) + (separator if "padding" in habits else "")

    rows = [[name, mofid, gap and gap.replace(".", ",")] for name, mofid, gap in ROWS]
    lines = [line(row) for row in [*([header] if header else []), *(rows if "commas" in habits else ROWS)]]
    between = ending + separator * 2 + ending * 2 if "empty rows" in habits else ending
    table = read("\ufeff" * ("bom" in habits) + ending.join([*title, between.join(lines)]))
    assert table.column_names == ["id", "mofid", "gap" if header else "label"]
    assert rows_of(table) == ROWS


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{A},1.5\n{C},2\n", {"id": ["1", "2"], "mofid": [A, C], "label": ["1.5", "2"]}),
        (f"{A};a,1.5\n{C};c,2\n", {"id": ["1", "2"], "mofid": [f"{A};a", f"{C};c"], "label": ["1.5", "2"]}),
        (f"mofid\n{A}\n{B}\n", {"id": ["1", "2"], "mofid": [A, B]}),
        (f"id,mofid\na,{B}\n", {"id": ["a"], "mofid": [B]}),
        ("1,2.5,x\n2,3,y\n", {"id": ["1", "2"], "label": ["2.5", "3"], "label_2": ["x", "y"]}),
        ("a,\nb,1\n", {"id": ["a", "b"], "label": [None, "1"]}),
        ("a,pcu\nb,dia\nc,pcu\n", {"id": ["a", "b", "c"], "label": ["pcu", "dia", "pcu"]}),
        ("a,COF\nb,MOF\nc,MOF\nd,COF\n", {"id": [*"abcd"], "label": ["COF", "MOF", "MOF", "COF"]}),
        ("code,gap\na,1\nb,2\n", {"id": ["a", "b"], "gap": ["1", "2"]}),
        (",name,0.5\n0,a,1\n", {"id": ["a"], "column_1": ["0"], "0.5": ["1"]}),
        ("MOF ID,linker\na,C(=O)O\n", {"id": ["a"], "linker": ["C(=O)O"]}),
        ("SMILES\n[Zn].O=CO\n", {"id": ["1"], "mofid": ["[Zn].O=CO"]}),
        ("cif,gap\na.cif,1\n", {"id": ["a.cif"], "gap": ["1"]}),
        ('CIF,gap\n"data_a\n_x 1",1\n', {"id": ["1"], "cif": ["data_a\n_x 1"], "gap": ["1"]}),
        ('id,x\n"1\n1","Dry.\nCell of 5.1 Å"\n', {"id": ["1\n1"], "x": ["Dry.\nCell of 5.1 Å"]}),
        ("id,gap\n,eV\na,1\nid,gap\nb,2\nTotal,3\n", {"id": ["a", "b"], "gap": ["1", "2"]}),
        ('id,gap\n="007",1\n', {"id": ["007"], "gap": ["1"]}),
        ("id;a;b;c\n1,5;0,5;1,234;1.234,5\n", {"id": ["1,5"], "a": ["0.5"], "b": ["1.234"], "c": ["1234.5"]}),
    ],
)
def test_layouts(read, text, expected):
    table = read(text)
    assert table.to_pydict() == expected
    assert has_ids(table) == (expected["id"][0] != "1" or "label_2" in expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no rows"),
        ("id,gap\n", "no rows"),
        ("id,gap\na,1\nb,2,5\n", "line 3 has 3 cells"),
        ('id,gap\na,"1\nb,2\n', "line 2 .* quote"),
        ("id,gap,gap\na,1,2\n", "more than one column is named 'gap'"),
        (f"id,old,new\na,{A},{C}\n", "'old', 'new' .* --mofid-column"),
        ("name,mof\na,b\n", "'name', 'mof' .* --id-column"),
        ("a,pcu\nb,dia\n", "whether the first row"),
        ("id;gap;area\na;0,5;1.200\n", "'area': '1.200' is ambiguous"),
        (b"id,gap\n\x81,1\n", "not UTF-8, UTF-16 or Windows-1252 text"),
        ("id,gap\na,1\n".encode("utf-16-le"), "NUL characters"),
    ],
)
def test_refusals(read, text, cause):
    with pytest.raises(InputError, match=f"table.csv: .*{cause}"):
        read(text)


def test_options_choose_the_columns(read):
    text = f"id,Code,old,new\n1,a,{A},{C}\n"
    table = read(text, id_column="code", mofid_column="NEW")
    assert table.to_pylist() == [{"id": "a", "mofid": C, "other_id": "1", "old": A}]
    with pytest.raises(InputError, match="did you mean 'Code'"):
        read(text, id_column="cdoe")


def test_a_mofid_v2_gives_way_to_a_v1_or_a_cif(read):
    second = "[Zn4O1_Type-1].[C][=O] MOFid-v2.pcu.cat0"
    assert read(f"id,mofid,mofid-v1\na,{second},{A}\n")["mofid"].to_pylist() == [A]
    assert read(f"id,mofid-v2\na,{second}\n")["mofid"].to_pylist() == [second]
    assert "mofid" not in read(f'id,mofid,cif\na,{second},"data_a\n_x 1"\n').column_names


def test_xlsx(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on this workbook"])
    sheet = book.create_sheet("gaps")
    for row in [["Band gaps"], [], NAMES, [7, A, 3.55], ["1e3", B, -0.87], ["NA", C]]:
        sheet.append(row)
    sheet["A4"].number_format = "000"
    book.save(path := tmp_path / "a.XLSX")
    assert is_table(path) and rows_of(read_table(path)) == ROWS
    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(InputError, match=r"sheets 'gaps', 'gaps Copy' .* --sheet"):
        read_table(path)


def test_parquet(tmp_path):
    ids, mofids, _ = zip(*ROWS, strict=True)
    pq.write_table(pa.table([ids, mofids, [3.55, -0.87, None]], NAMES), tmp_path / "a.parquet")
    assert rows_of(read_table(tmp_path / "a.parquet")) == ROWS


def test_json_lines(read):
    records = [{"id": "007", "info": {"mofid": A}, "gap": 3.55}, {"gap": -0.87, "id": "1e3", "info.mofid": B}]
    text = "\n\n".join(map(json.dumps, [*records, {"id": "NA", "info.mofid": C}]))
    assert rows_of(read(text.replace('"1e3"', "1e3"), ".jsonl")) == ROWS


def test_smi(read):
    table = read(f"SMILES Name\n{A} MOF 5\n{B}\n[Zn].O\tc\n", ".smi")
    assert rows_of(table) == [["MOF 5", A], ["b", B[:-2]], ["c", "[Zn].O"]]
    assert not has_ids(read(f"{A}\n", ".smi"))


def test_size_limits(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 2**21)
    with pytest.raises(InputError, match="unpacks to"):
        read_table(tmp_path / "a.xlsx")
    pq.write_table(pa.table({"id": ["x" * 1000] * 1000}), tmp_path / "a.parquet")
    monkeypatch.setattr("mofkit_data.io.table.formats.MAX_TABLE_BYTES", 10**5)
    with pytest.raises(InputError, match="unpacks to 1,000,000"):
        read_table(tmp_path / "a.parquet")
    with (tmp_path / "a.parquet").open("wb") as file:
        file.truncate(2**31 + 1)
    with pytest.raises(InputError, match="the limit is 2 GiB"):
        read_table(tmp_path / "a.parquet")


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from([*",,;\t\n\n\r\"'{}[]: \x00a", "id", "mofid", "1,5", "2", A, B])).map("".join),
    st.sampled_from(
        [".csv", ".csv", ".csv", ".csv.gz", ".json", ".jsonl", ".smi", ".xlsx", ".parquet", ".xls"]
    ),
)
def test_any_file_is_read_or_refused(read, text, suffix):
    try:
        table = read(text, suffix)
    except InputError:
        return
    assert len(table) and table.column_names[0] == "id" and set(table.schema.types) == {pa.string()}


def as_numbers(*cells):
    return numbers(pa.chunked_array([cells], pa.string()), "gap", "abcdefg")


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.234", None, "N/A", "NaN", "+1e-3", ".5"], [1.234, np.nan, np.nan, np.nan, 0.001, 0.5]),
        (["3,55", "1,234", "−2"], [3.55, 1.234, -2]),
        (["1,234.5", "2,000"], [1234.5, 2000]),
        (["1 234.5", "2"], [1234.5, 2]),
        (["3,55", "0.5"], [3.55, 0.5]),
    ],
)
def test_numbers(cells, values):
    np.testing.assert_array_equal(as_numbers(*cells), values)


@pytest.mark.parametrize("cell", ["1.2 eV", "inf", "1e999", "1,234", "<0.1", "1_0", "#DIV/0!"])
def test_a_label_that_is_no_number_names_its_row(cell):
    with pytest.raises(InputError, match=f"'gap', row 'b': '{cell}'"):
        as_numbers("2", cell)


def test_categories():
    cells = ["Train", "train", " TRAIN", "train", None, "n/a", "nan", "cafe\u0301", "café", "café"]
    assert categories(pa.chunked_array([cells])) == [*["train"] * 4, None, None, "nan", *["café"] * 3]


@pytest.mark.parametrize(
    ("cells", "classes"),
    [
        ("Na Nd NA ND na n.d. Zn", ["Na", "Nd", None, None, None, None, "Zn"]),
        ("Co CO CO2 CO₂ CO2", ["Co", "CO", "CO2", "CO2", "CO2"]),
        ("co co co Co Co CO", [*["Co"] * 5, "CO"]),
        ("Zn Zn ZN zn", ["Zn"] * 4),
        ("No No NO no Yes Yes YES", [*["No"] * 4, *["Yes"] * 3]),
        ("1 1 1.0 1.00 10 0.50 0.5 0.5", ["1", "1", "1", "1", "10", "0.5", "0.5", "0.5"]),
        ("007 7 1e3 1000", ["007", "7", "1e3", "1000"]),
    ],
)
def test_formulas_are_classes_of_their_own_and_a_number_is_one_class(cells, classes):
    assert categories(pa.chunked_array([cells.split()])) == classes


def test_names():
    assert find_column(["Gap", "gap"], "gap") == "gap"
    assert find_column(["Band Gap"], "band gap") == "Band Gap"
    with pytest.raises(InputError, match="exact spelling"):
        find_column(["Gap", "gap"], "GAP")
    assert same_id("cafe\u0301.CIF ") == same_id("café") != same_id("Café")


def test_published_tables(shared):
    folder = shared / "inputs" / "tables"
    for name in ("spreadsheet", "no-header"):
        assert rows_of(read_table(folder / f"{name}.csv")) == rows_of(read_table(folder / "clean.csv"))
    qmof = read_table(shared / "data" / "qmof" / "published_table_sample.csv")
    assert qmof["id"][0].as_py().startswith("qmof-") and "MOFid-v1" in qmof["mofid"][0].as_py()
    assert np.isfinite(numbers(qmof["outputs.pbe.bandgap"], "gap", qmof["id"])).sum() == 200
