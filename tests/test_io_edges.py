import csv
import gzip
import io
import os
import threading

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import EDGE_FORMATS
from scipy.stats import spearmanr

import daskgrn as grn
from daskgrn.io import writers
from daskgrn.io.edges.reader import read_edges
from daskgrn.io.edges.writer import check_gene_names
from daskgrn.io.writers import check_output, write_table
from daskgrn.stats import correlation

PAIR = ["regulator", "target"]


@pytest.fixture
def expression():
    values = np.random.default_rng(0).normal(size=(60, 4)).round(1)
    values[:, 1] += 2 * values[:, 0]
    values[:, 2] -= 2 * values[:, 0]
    return pd.DataFrame(values, columns=["NA", "007", "1e5", "β-cat"])


@pytest.fixture
def edges():
    return pd.DataFrame(
        {
            "regulator": ["NA", "NA", "007"],
            "target": ["007", "1e5", "β-cat"],
            "weight": np.float32([4, 2.1, 1e-7]),
            "mi": np.float32([0.5, 0.6, 0.1]),
        }
    )


def table(names):
    weights = np.arange(len(names), 0, -1, dtype=np.float32)
    return pd.DataFrame({"regulator": names, "target": names[::-1], "weight": weights})


@pytest.mark.parametrize(
    ("name", "format", "start"),
    [
        ("e.tsv", None, "regulator\ttarget\tweight\tmi\nNA\t007\t4\t0.5\nNA\t1e5\t2.1\t0.6\n"),
        ("e.txt", None, "regulator\ttarget\tweight\tmi\n"),
        ("e.CSV", None, "regulator,target,weight,mi\nNA,007,4,0.5\n"),
        ("e.tsv", "scenic", "TF\ttarget\timportance\nNA\t007\t4\n"),
        ("e.csv", "scenic", "TF,target,importance\nNA,007,4\n"),
        ("rankedEdges.csv", "beeline", "Gene1\tGene2\tEdgeWeight\nNA\t007\t4\n"),
        ("e.tsv", "dream", "NA\t007\t4\nNA\t1e5\t2.1\n"),
        ("e.tsv", "viper", "NA\t007\t0.5\nNA\t1e5\t0.6\n"),
        ("e.tsv", "pyviper", "regulator\ttarget\tmor\tlikelihood\nNA\t007\t0."),
        ("e.tsv", "decoupler", "source\ttarget\tweight\nNA\t007\t4\nNA\t1e5\t-2.1\n"),
        ("e.sif", None, "NA\tregulates\t007\n"),
    ],
)
def test_layouts_and_reading_them_back(tmp_path, edges, expression, name, format, start):
    grn.write_edges(edges, tmp_path / name, format, expression)
    assert (tmp_path / name).read_text("utf-8").startswith(start)
    back = read_edges(tmp_path / name)
    assert back[PAIR].values.tolist() == edges[PAIR].values.tolist()
    by_row = format in ("dream", "viper", "decoupler") or name == "e.sif"
    assert back.attrs["ranked_by_row"] == by_row
    assert by_row or back["weight"].is_monotonic_decreasing


@pytest.mark.parametrize("name", ["e.tsv", "e.csv.gz", "e.parquet"])
def test_our_table_keeps_every_value(tmp_path, edges, name):
    edges = edges.assign(reliable=[True, False, True], count=[1, 2, 3], gap=[1.5, np.nan, 2])
    grn.write_edges(edges, tmp_path / name)
    back = read_edges(tmp_path / name).astype({"weight": np.float32, "mi": np.float32})
    pd.testing.assert_frame_equal(back, edges)


@pytest.mark.parametrize("format", [f for f in EDGE_FORMATS if f not in ("parquet", "graphml")])
def test_pages_give_the_bytes_of_one_table(tmp_path, edges, expression, format, monkeypatch):
    grn.write_edges(edges, tmp_path / "whole.gz", format, expression)
    monkeypatch.setattr(writers, "ROWS_AT_ONCE", 1)
    grn.write_edges(iter([edges[:0], edges[:1], edges[1:]]), tmp_path / "p.gz", format, expression)
    assert (tmp_path / "whole.gz").read_bytes() == (tmp_path / "p.gz").read_bytes()
    assert b"007" in gzip.decompress((tmp_path / "p.gz").read_bytes())


@pytest.mark.parametrize("name", ["e.tsv", "e.csv", "e.parquet"])
def test_no_edges_leave_the_header(tmp_path, edges, name):
    for nothing in (edges[:0], []):
        grn.write_edges(nothing, tmp_path / name)
        back = read_edges(tmp_path / name)
        assert list(back.columns[:3]) == [*PAIR, "weight"] and back.empty


def test_signs_are_spearmans(expression, monkeypatch):
    monkeypatch.setattr(correlation, "memory", lambda: 200 * len(expression))
    expression = expression.clip(lower=0).assign(flat=1.0)
    pairs = [(a, b, 2.0) for b in expression for a in expression if a != b]
    edges = pd.DataFrame(pairs, columns=[*PAIR, "weight"])
    expected = [
        0 if "flat" in (a, b) else spearmanr(expression[a], expression[b]).statistic
        for a, b, _ in pairs
    ]
    regulon = grn.format_edges(edges, "pyviper", expression)
    np.testing.assert_allclose(regulon["mor"], expected, atol=1e-7)
    assert (regulon["likelihood"] == 1).all()
    signed = grn.format_edges(edges, "decoupler", expression)["weight"]
    assert signed.tolist() == [-2 if rho < 0 else 2 for rho in expected]


def test_signs_need_the_genes(edges, expression):
    with pytest.raises(grn.InputError, match="needs the expression"):
        grn.format_edges(edges, "decoupler")
    with pytest.raises(grn.InputError, match="lacks genes of the network: 1e5"):
        grn.format_edges(edges, "decoupler", expression.drop(columns="1e5"))


HOSTILE = ['a"b', "a\tb", "a,b", "<b>&amp;", "=1+1", "'=1", "@x", "-x", "#x", "it's", "a b", "NA"]


@pytest.mark.parametrize("name", ["e.tsv", "e.csv", "e.parquet"])
def test_hostile_names_survive(tmp_path, name):
    grn.write_edges(table(HOSTILE), tmp_path / name)
    assert read_edges(tmp_path / name)["regulator"].tolist() == HOSTILE


@given(st.lists(st.text("ab\"',;\t=<é #", min_size=1).map("x{}y".format), min_size=1, max_size=5))
def test_quoting_agrees_with_the_csv_module(names):
    file = io.BytesIO()
    writers.write_text([table(names)], file, "\t", header=True)
    rows = list(csv.reader(io.StringIO(file.getvalue().decode()), delimiter="\t"))
    assert [row[0] for row in rows[1:]] == names


def test_csv_holds_no_formula(tmp_path):
    write_table([table(HOSTILE)], tmp_path / "e.csv")
    cells = [
        cell for row in csv.reader((tmp_path / "e.csv").read_text().splitlines()) for cell in row
    ]
    assert "'=1+1" in cells and not any(cell[0] in "=+-@" for cell in cells)


@pytest.mark.parametrize(
    ("name", "format"), [("a\tb", "sif"), ('"a', "dream"), ("a\nb", "tsv"), ("a\0", "graphml")]
)
def test_a_name_that_cannot_be_written_leaves_the_old_file(tmp_path, name, format):
    (tmp_path / "e").write_text("old")
    with pytest.raises(grn.InputError, match="name"):
        grn.write_edges([table(["x", "y"]), table([name])], tmp_path / "e", format)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_such_a_name_can_be_refused_in_advance():
    check_gene_names(HOSTILE, "e.tsv")
    with pytest.raises(grn.InputError, match="has a tab"):
        check_gene_names(HOSTILE, "e.sif")


@pytest.mark.parametrize("directed", [True, False])
def test_graphml_and_networkx_agree(tmp_path, directed):
    networkx = pytest.importorskip("networkx")
    edges = table(HOSTILE).assign(target="hub", kept=True, note="<i>")
    edges.attrs["directed"] = directed
    grn.write_edges([edges[:5], edges[5:]], tmp_path / "e.graphml")
    read, built = networkx.read_graphml(tmp_path / "e.graphml"), grn.to_networkx(edges)
    assert read.is_directed() == built.is_directed() == directed
    assert read.adj == built.adj
    assert read["a\tb"]["hub"] == {"weight": 11, "kept": True, "note": "<i>"}


def test_outputs_that_are_refused(tmp_path):
    source = tmp_path / "data" / "in.tsv"
    source.parent.mkdir()
    source.write_text("x")
    (tmp_path / "link.tsv").symlink_to(source)
    (tmp_path / "hard.tsv").hardlink_to(source)
    for output, inputs, words in [
        (source, [None, pd.DataFrame(), source], "overwrite"),
        (tmp_path / "link.tsv", [str(source)], "overwrite"),
        (tmp_path / "hard.tsv", [source], "overwrite"),
        (source, [source.parent], "overwrite"),
        (tmp_path / "absent" / "e.tsv", [], "no folder"),
        (source / "e.tsv", [], "Cannot write"),
        (source.parent, [], "is a folder"),
        (tmp_path / "e.xlsx", [], ".csv"),
        (tmp_path / "e.zarr", [], ".csv"),
        ("s3://bucket/e.tsv", [], "local path"),
    ]:
        with pytest.raises(grn.InputError, match=words):
            check_output(output, inputs)
    with pytest.raises(grn.InputError, match="scenic"):
        grn.write_edges([], tmp_path / "e.tsv", "senic")
    check_output(source.parent / "new.tsv", [source.parent])
    assert list(source.parent.iterdir()) == [source]


def test_a_log_behind_a_descriptor_is_kept(tmp_path, edges):
    with (tmp_path / "log").open("a") as log:
        print("earlier", file=log, flush=True)
        grn.write_edges(edges, f"/dev/fd/{log.fileno()}")
    assert (tmp_path / "log").read_text("utf-8").startswith("earlier\nregulator\t")


def test_a_pipe_is_written_in_place(tmp_path, edges):
    pipe, received = tmp_path / "pipe", []
    os.mkfifo(pipe)
    reader = threading.Thread(target=lambda: received.append(pipe.read_bytes()), daemon=True)
    reader.start()
    grn.write_edges(edges, pipe)
    reader.join(10)
    assert pipe.is_fifo() and received[0].startswith(b"regulator\t")


@pytest.mark.parametrize(
    ("text", "weights"),
    [
        ("NA\t007\nb\tc\n", [1, 1]),
        ("NA\t007\t1\t\r\n\r\nb\tc\t0\t\r\n\t\t\t\r\n", [1, 0]),
        ("Gene1,Gene2,Type\nNA,007,+\nb,c,-\n", [1, 1]),
        ("\ufeffTable 1\n\nTF;Target\nNA; 007\nb;c", [1, 1]),
        ("# a comment\nNA  007  1\n# another\nb   c    0\n", [1, 0]),
        ('"source" "target" "weight"\n"1" "NA" "007" -1\n"2" "b" "c" 1\n', [1, 1]),
        (",target,tf,effect\n0,007,NA,activation\n1,c,b,repression\n", [1, 1]),
        ("upstream\tdownstream\tknown\nNA\t007\t1\nb\tc\t0\n", [1, 0]),
        ("tf,target,known\nNA,007,TRUE\nb,c,FALSE\n", [1, 0]),
    ],
)
def test_gold_files(tmp_path, text, weights):
    (tmp_path / "gold").write_bytes(text.encode())
    gold = read_edges(tmp_path / "gold", gold=True)
    assert gold[PAIR].values.tolist() == [["NA", "007"], ["b", "c"]]
    assert gold["weight"].tolist() == weights


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "empty"),
        ("a\nb\n", "a regulator, a target"),
        ("a\tb\t1\nc\td\t1\ne\tf", "Line 3"),
        ("a\tb\t1\nc\td\thigh\n", "c → d.*'high'"),
        ("a\tb\tNaN\nc\td\t1\n", "a → b"),
        ("a\tb\t1\n\td\t1\n", "no regulator"),
    ],
)
@pytest.mark.parametrize("gold", [False, True])
def test_bad_edge_files(tmp_path, text, words, gold):
    (tmp_path / "e.tsv").write_text(text)
    with pytest.raises(grn.InputError, match=f"e.tsv.*{words}"):
        read_edges(tmp_path / "e.tsv", gold=gold)
