import bz2
import csv
import gzip
import lzma
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from daskgrn import InputError
from daskgrn.cli.flags import as_flags
from daskgrn.io import files
from daskgrn.io.expression import delimited
from daskgrn.io.names import match_names, read_names
from daskgrn.preprocess.cleaning import LARGEST_VALUE
from daskgrn.preprocess.loading import load_expression

INPUTS = Path(__file__).parent / "data" / "inputs"
CASES = list(csv.DictReader((INPUTS / "cases.tsv").read_text().splitlines(), delimiter="\t"))
EXTRAS = {".xlsx": "python_calamine", ".h5ad": "anndata", ".loom": "h5py"}
TALL = "gene\ts1\ts2\ts3\ts4\nA\t1.5\t2\t3\t4\nB\t5\t6.25\t7\t8\nC\t9\t10\t11\t12.5\n"
VALUES = [[1.5, 2, 3, 4], [5, 6.25, 7, 8], [9, 10, 11, 12.5]]


@pytest.fixture
def load(tmp_path):
    def from_text(text, name="x.tsv", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_expression(tmp_path / name, transform="none", **options)

    return from_text


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_the_forms_that_users_bring(case):
    path, genes_in = INPUTS / case["file"], case["flags"].removeprefix("--genes-in ") or None
    pytest.importorskip(EXTRAS.get(path.suffix, "csv"))
    if case["expect"] == "same":
        found = load_expression(path, genes_in=genes_in)
        assert list(found.genes) == (INPUTS / "clean.tsv").read_text().split("\n")[0].split("\t")
        np.testing.assert_array_equal(found.dense().T, np.loadtxt(INPUTS / "clean.tsv", skiprows=1))
    else:
        with pytest.raises(InputError) as error:
            load_expression(path)
        message = as_flags(str(error.value), ["genes_in", "missing", "duplicates"])
        assert all(word in message for word in case["expect"].split())


def each_line(before="", after=""):
    return "".join(f"{before}{line}{after}\n" for line in TALL.splitlines())


SAME = {
    "crlf": TALL.replace("\n", "\r\n"),
    "cr": TALL.replace("\n", "\r"),
    "aligned": TALL.replace("\t", "   "),
    "padded": TALL.replace("\t", " , "),
    "bars": TALL.replace("\t", "|"),
    "decimal comma": TALL.replace(".", ","),
    "quoted decimal comma": '"' + TALL.replace(".", ",").replace("\t", '","').replace("\n", '"\n"'),
    "last separator": each_line(after="\t"),
    "last separator in rows only": each_line(after="\t").replace("s4\t", "s4"),
    "last separator in the header only": TALL.replace("s4", "s4\t"),
    "empty first column": each_line(before="\t"),
    "text column": each_line(after="\tnote"),
    "titles": "Table 1\t\t\t\t\nMade\t2024\n\n# note\n" + TALL + "# end\n\t\t\t\t\n",
    "commented header": "# made by a tool\n#" + TALL,
    "total": TALL + "Total\t15.5\t\t21\t24.5\n",
    "htseq": TALL.partition("\n")[2] + "__no_feature\t1\t2\t3\t4\n",
    "numbered samples": TALL.replace("\ts", "\t"),
    "row numbers": "".join(f"{n or ''}\t{line}\n" for n, line in enumerate(TALL.splitlines())),
    "exons": "Geneid,Start,Length,a,b,c,d\n"
    + each_line()
    .partition("\n")[2]
    .replace("\t", ",")
    .translate({ord(gene): f"{gene},1;2;3;4;5;6;7;8;9,5" for gene in "ABC"}),
    "short header": TALL.removeprefix("gene\t") + "__ambiguous\t0\t0\t0\t0\n",
    "numpy": "# A B C\n1.5 5 9\n2 6.25 10\n3 7 11\n4 8 12.5\n",
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_other_ways_to_save_a_table(load, text):
    found = load(text)
    assert list(found.genes) == ["A", "B", "C"] and found.dense().tolist() == VALUES


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (TALL.replace("6.25", "about 6"), "Line 3, row B, column s2: 'about 6'"),
        (TALL.replace("6.25", "6,25"), "row B, column s2"),
        (TALL.replace("s4\n", "s4\nunit\ttpm\ttpm\ttpm\ttpm\n"), "Line 2.*single line"),
        (TALL.replace("\t8", "\t8\t9"), "Line 3 .* 6 fields"),
        (TALL.replace("\ts3\ts4", ""), "Line 1 has 3 fields"),
        (TALL.replace("B", '"B'), "Line 3"),
        (TALL.replace("B", ""), "Gene number 2 has no name"),
        (TALL.replace("B", "B\0"), "control character"),
        (TALL.partition("\n")[0], "no table"),
        (TALL.encode("utf-16"), "UTF-8"),
        ("gene\ta\tb\tc\td\nA\t1,234\t2\t3\t4\nB\t1\t2\t3\t5\n", "decimals or thousands"),
        ("A\tB\n" + "1.5\t2\t3\n" * 5, "Line 1 has 2 fields"),
        ("g " * 2_000_000 + "\n1 2", "more fields than the limit"),
        ("1.5\t2\n3\t4\n5\t6\n7\t8\n", "no header"),
        ("11\t25\n3\t4\n5\t6\n7\t8\n", "numeric gene names or counts"),
        ("#1.2\n1000000000\t4\nName\tDescription\ta\tb\tc\td\n", "past the limit"),
        ("#1.2\n3\t4\nName\tDescription\ta\tb\tc\td\nA\t\t1\t2\t3\t4\n", "promises 3 genes"),
        ("!Series_title\tx\n!series_matrix_table_begin\n" + TALL, "cut short"),
    ],
    ids=lambda value: repr(value[-20:]),
)
def test_refusals_name_the_cause(load, text, words):
    with pytest.raises(InputError, match=f"x.tsv.*{words}"):
        load(text)


@pytest.mark.parametrize("names", [["007", "1e5", "NA"], ["7157", "4609", "1"], ["β", "#x", "a,b"]])
def test_names_stay_as_typed(load, names):
    frame = pd.DataFrame(VALUES, pd.Index(names, name="gene"), list("wxyz"))
    for text in (frame.to_csv(), frame.T.to_csv(sep="\t", index=False)):
        found = load(text)
        assert list(found.genes) == names and found.dense().tolist() == VALUES


def test_coordinates_are_not_samples_wherever_they_stand(load):
    lines = (INPUTS / "feature-counts.txt").read_text().splitlines()[1:]
    found = load("\n".join("\t".join(line.split("\t")[::-1]) for line in lines))
    np.testing.assert_array_equal(found.dense()[:, ::-1], load("\n".join(lines)).dense())


def test_regulators_settle_an_empty_corner(load):
    text = TALL.removeprefix("gene")
    assert list(load(text, regulators=["b"]).genes) == ["A", "B", "C"]
    turned = load(text + "D\t0\t0\t0\t0\n", regulators=["s2"])
    assert list(turned.genes) == ["s1", "s2", "s3", "s4"]
    assert turned.dense()[:, :3].T.tolist() == VALUES
    for regulators in (["B", "s2"], ["Z"]):
        with pytest.raises(InputError, match="genes_in"):
            load(text, regulators=regulators)


def test_a_wrong_orientation_is_refused():
    for name, side in (("clean.tsv", "rows"), ("version-1.2.gct", "columns")):
        with pytest.raises(InputError, match="genes_in"):
            load_expression(INPUTS / name, genes_in=side)


@given(st.lists(st.floats(-LARGEST_VALUE, LARGEST_VALUE), min_size=8, max_size=8))
def test_text_is_read_exactly(tmp_path_factory, numbers):
    values = np.reshape([*numbers, 1e9 + 1e-3, 1e9 + 2e-3], (5, 2))
    path = tmp_path_factory.mktemp("exact") / "x.csv"
    pd.DataFrame(values, columns=["a", "b"]).to_csv(path, index=False)
    np.testing.assert_array_equal(load_expression(path, transform="none").dense().T, values)


def test_a_fault_far_below_the_head_has_its_line(load, monkeypatch):
    monkeypatch.setattr(delimited, "BATCH_CHARACTERS", 20_000)
    monkeypatch.setattr(files, "CHUNK_CHARACTERS", 1000)
    text = TALL + "".join(f"g{n}\t1\t2\t3\t{n}\n\n" for n in range(2000))
    assert load(text).dense()[3:, 3].tolist() == list(range(2000))
    with pytest.raises(InputError, match="Line 3005, row g1500, column s4"):
        load(text.replace("\t1500\n", "\tx\n"))


def test_compression(load, tmp_path):
    packers = {"gz": gzip.compress, "BZ2": bz2.compress, "xz": lzma.compress}
    packers["zst"] = lambda data: pa.compress(data, "zstd", asbytes=True)
    for suffix, pack in packers.items():
        assert load(pack(TALL.encode()), f"x.tsv.{suffix}").dense().tolist() == VALUES
    with zipfile.ZipFile(tmp_path / "x.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.tsv", TALL)
    assert load_expression(tmp_path / "x.zip").dense().tolist() == VALUES


@pytest.mark.parametrize("filler", [b"0", b"\n", b"0\t", b"#\n", b" " * 999 + b"\n"], ids=len)
def test_an_archive_without_end_is_refused(load, filler):
    member = gzip.compress(filler * ((1 << 22) // len(filler)))
    with pytest.raises(InputError, match=r"limit|no table"):
        load(member * 2500, "x.tsv.gz")


def test_workbooks(tmp_path):
    pytest.importorskip("python_calamine")
    book, path = pytest.importorskip("openpyxl").Workbook(), tmp_path / "x.xlsx"
    book.active.append(["Notes come first"])

    def add_sheet(title):
        sheet = book.create_sheet(title)
        for row in [
            ["gene", *"wxyz"],
            *([n, *v] for n, v in zip([7157, "B", "C"], VALUES, strict=True)),
        ]:
            sheet.append(row)
        book.save(path)
        return sheet

    add_sheet("first")
    assert list(load_expression(path).genes) == ["7157", "B", "C"]
    sheet = add_sheet("second")
    assert load_expression(path, layer="second").dense().tolist() == VALUES
    with pytest.raises(InputError, match=r"first, second.*`layer`"):
        load_expression(path)
    for cell, value, words in [
        ("A3", pd.Timestamp("2024-09-02"), "date"),
        ("XFD999999", 1, "limit"),
    ]:
        sheet[cell] = value
        book.save(path)
        with pytest.raises(InputError, match=words):
            load_expression(path, layer="second")


@pytest.mark.parametrize(
    "text",
    [
        "TP53\nNA\n",
        "\ufeff# mine\r\nGene Symbol\r\n\r\n 'tp53' \r\n\"NA\"\r\nTP53",
        '"","x"\n"1","TP53"\n"2","NA"\n',
        '"x"\n"1" "TP53"\n"2" "NA"\n',
        "My list\n\nfamily\tTF\np53\tTP53\nnone\tNA\n",
        "TP53\tp53 family\nNA\tnone\n",
        "TP53, NA",
    ],
)
def test_lists_of_names(tmp_path, caplog, text):
    (tmp_path / "tfs").write_bytes(text.encode())
    with caplog.at_level("INFO", "daskgrn"):
        assert match_names(read_names(tmp_path / "tfs"), ["MYC", "NA", "TP53"]).tolist() == [1, 2]
    assert "regulators matched" in caplog.text and "not found" not in caplog.text


def test_matching_prefers_the_exact_name_and_never_guesses(caplog):
    genes = ["dl", "Dl", "MYC"]
    with caplog.at_level("INFO", "daskgrn"):
        assert match_names(["Dl", "DL", "myc"], genes).tolist() == [1, 2]
    assert "2 of 3 regulators matched, 1 in another letter case; not found: DL" in caplog.text
    with pytest.raises(InputError, match=r"ENSG1.*dl, Dl, MYC"):
        match_names(["ENSG1"], genes)
    for bad, words in (([], "empty"), ("absent.txt", "absent.txt"), (3, "collection")):
        with pytest.raises(InputError, match=words):
            read_names(bad)
