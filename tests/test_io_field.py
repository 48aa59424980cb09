"""Files as other programs write them. Each gives what a clean one does, or a refusal that helps."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

import daskgrn as grn
from daskgrn import InputError
from daskgrn.io.expression import gathering
from daskgrn.io.names import match_names, read_names
from daskgrn.io.samples import read_sample_table
from daskgrn.preprocess.loading import load_expression

FIELD = Path(__file__).parent / "data" / "field"
SYMBOLS, IDS = [f"Qx{n}" for n in range(1, 41)], [f"ENSG{n:011}" for n in range(1, 41)]
SAMPLES, ENTREZ = [f"P{n:02}" for n in range(1, 9)], [7000 + 13 * n % 97 for n in range(40)]
RANDOM = np.random.default_rng(0)
COUNTS = pd.DataFrame(
    RANDOM.poisson(RANDOM.lognormal(5, 2, (40, 1)) + 3, (40, 8)), SYMBOLS, SAMPLES
)
LOGS = np.log2(COUNTS + 0.3).round(3)
LENGTHS, STARTS = RANDOM.integers(300, 9000, 40), RANDOM.integers(10**6, 10**8, 40)
CHROMOSOMES = [*map(str, range(1, 21)), *"XY" * 10]


def read(source, **options):
    return load_expression(source, transform="none", **options)


def check(found, genes=SYMBOLS, values=COUNTS):
    assert list(found.genes) == list(genes) and list(found.samples) == list(values.columns)
    np.testing.assert_array_equal(found.dense(), values)


def matched(source, names, **options):
    found = read(source, regulators=names, **options)
    return match_names(names, found.genes, aliases=found.aliases).tolist()


def beside(before, after=None, values=COUNTS):
    parts = (pd.DataFrame(p, range(40)) for p in (before, values.reset_index(drop=True), after))
    return pd.concat(parts, axis=1)


@pytest.fixture
def save(tmp_path):
    def to_file(table, name="x.tsv"):
        text = table if isinstance(table, str) else table.to_csv(sep="\t", index=False)
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return to_file


@pytest.mark.parametrize(
    ("name", "options", "samples", "genes", "first"),
    [
        ("corner-transposes-a.tsv", {}, 16, 12, "Qx1"),
        ("numeric-ids-as-gene-a.tsv", {"genes_in": "rows"}, 6, 20, "1029"),
        ("annotation-as-samples-a.csv", {}, 6, 12, "ENSG"),
        ("annotation-refused-a.csv", {}, 6, 12, "ENSG"),
        ("bed-header-lost-a.bed", {}, 16, 12, "ENSG"),
        ("gct-names-lost-a.gct", {}, 16, 12, "ENSG"),
        ("metadata-as-genes-a.csv", {}, 20, 10, "Qx1"),
        ("orientation-plain-a.tsv", {}, 16, 12, "ENSMUSG"),
        ("second-header-a.txt", {}, 16, 12, "Qx1|70"),
        ("repeated-times-header-a.txt", {"genes_in": "rows"}, 12, 8, "Qx1"),
        ("mtx-other-pipelines-a", {}, 16, 12, "Qx1"),
        ("called-damaged-a.h5ad", {"layer": "raw"}, 16, 12, "Qx1"),
        ("hdf5-dead-end-a.loom", {"genes_in": "columns", "regulators": ["Qx1"]}, 16, 12, "Qx1"),
    ],
)
def test_expression_from_the_field(name, options, samples, genes, first):
    found = read(FIELD / name, **options)
    assert found.dense().shape == (genes, samples) and found.genes[0].startswith(first)


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("numeric-ids-as-gene-a.tsv", {}, "genes_in"),
        ("geo-without-values-a.txt", {}, "supplementary"),
        ("hdf5-dead-end-a.loom", {"genes_in": "columns"}, "transposed"),
        ("symbols-unreachable-a.tsv", {"gene_names": "symbol"}, "gene_id, gene_name"),
        ("called-damaged-a.h5ad", {"gene_names": "symbol"}, "leave it out"),
    ],
)
def test_refusals_from_the_field(name, options, words):
    with pytest.raises(InputError, match=words):
        read(FIELD / name, **options)


ANNOTATED = {
    "bed": beside({"#chr": CHROMOSOMES, "start": STARTS, "end": STARTS + 1, "gene_id": SYMBOLS}),
    "qtltools": beside(
        {"#Chr": 1, "start": STARTS, "end": STARTS, "pid": SYMBOLS, "gid": IDS, "strand": "+"}
    ),
    "cbioportal": beside({"Hugo_Symbol": SYMBOLS, "Entrez_Gene_Id": ENTREZ}),
    "biomart": beside(
        {"gene": SYMBOLS},
        {"chromosome_name": CHROMOSOMES, "start_position": STARTS, "entrezgene_id": ENTREZ},
    ),
    "deseq": beside({"gene": SYMBOLS, "baseMean": 1.5}, {"log2FoldChange": 2, "padj": np.nan}),
    "cufflinks": beside(
        {
            "tracking_id": SYMBOLS,
            "class_code": "-",
            "locus": "1:5-9",
            "length": "-",
            "coverage": "-",
        },
        {"P08_conf_lo": 1.5, "P08_conf_hi": 2.5, "P08_status": "OK"},
    ),
    "limma": beside({"gene": SYMBOLS}, {"logFC": 1.5, "t": 2, "adj.P.Val": 0.1, "B": -1}),
    "ids first": beside({"egid": ENTREZ, "gene": SYMBOLS}),
    "row numbers": beside({"No.": range(1, 41), "Gene": SYMBOLS}),
    "cut off": beside({"gene": SYMBOLS}, {"gene_biotype": "lncRNA", "tss": STARTS}),
    "last length": beside({"gene": SYMBOLS}, {"Length": LENGTHS}),
    "kind first": beside({"biotype": "lncRNA", "gene": SYMBOLS}),
    "seurat": COUNTS.T.reset_index(names="cell").assign(
        **{"orig.ident": "a", "nCount_RNA": 9, "percent.mt": 0.1, "RNA_snn_res.0.5": 1, "mine": 2}
    ),
    "metadata rows": pd.concat([COUNTS, COUNTS[:2].set_axis(["age", "n_genes"])]).reset_index(
        names="gene"
    ),
    "length row": COUNTS.assign(Length=LENGTHS).T.reset_index(names="sample"),
}


@pytest.mark.parametrize("table", ANNOTATED.values(), ids=ANNOTATED)
def test_annotation_is_no_sample_and_no_gene(table, save, tmp_path):
    table.to_parquet(tmp_path / "x.parquet")
    for source in (save(table), table, tmp_path / "x.parquet"):
        check(read(source))


def test_facts_about_samples_join_the_sample_table():
    found = read(FIELD / "metadata-as-genes-a.csv")
    assert found.obs.iloc[1].to_dict() == {"Genotype": "ko", "Replicate": 2, "nCount_RNA": 4317}


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (beside({"gene": SYMBOLS}, {"bp": LENGTHS}), "bp .* not a sample"),
        (beside({"gene": SYMBOLS}, {"tss": STARTS}), "tss .* not a sample"),
        (beside({"gene": SYMBOLS, "eg": ENTREZ}, values=LOGS), "eg .* not a sample"),
        (COUNTS.T.reset_index(names="cell").assign(order=range(8)), "order .* not a gene"),
        (beside({"gene": SYMBOLS}, {"gc": LENGTHS / 9000}), "gc .* not a sample"),
        ("gene;a;b;c;d\nA;1.286;20;300;4\nB;1;2;3;5\n", "decimals or thousands"),
        (COUNTS.T.assign(lib=COUNTS.sum()).reset_index(names="cell"), "lib .* not a gene"),
        (LOGS.set_axis(range(8), axis=1).reset_index(names="time"), "genes_in"),
        (beside({"eg": ENTREZ}), "names or values.*genes_in"),
        (beside({"gene": SYMBOLS}, {"P01_TPM": 1.5, "P01_count": 2}), "two measures"),
        *(
            (
                beside({"gene_id": IDS}, values=COUNTS.iloc[:, :4].set_axis(h.split(), axis=1)),
                "two m",
            )
            for h in (
                "unstranded tpm_unstranded fpkm_unstranded fpkm_uq_unstranded",
                "expected_count TPM FPKM IsoPct",
                "Length EffectiveLength TPM NumReads",
                "length eff_length est_counts tpm",
            )
        ),
        ("t\t0\t0\t.5\t.5\t1\t1\t2\t2\n" + LOGS.to_csv(sep="\t", header=False), "header of times"),
    ],
)
def test_numbers_in_doubt_are_refused(table, words, save):
    with pytest.raises(InputError, match=words):
        read(save(table))


@pytest.mark.parametrize("values", [COUNTS, LOGS], ids=["counts", "logs"])
@pytest.mark.parametrize(
    "samples",
    [
        [*SAMPLES[:7], "pool"],
        [*SAMPLES[:6], "Start", "End"],
        ["control", "treatment", *SAMPLES[2:]],
        ["0", "0.5", "1", "2", "4", "8", "16", "32"],
        [f"{sample}_TPM" for sample in SAMPLES],
        SAMPLES[:4],
    ],
)
@pytest.mark.parametrize("depth", [0.001, 1, 1001])
def test_a_clean_matrix_keeps_everything(save, values, samples, depth):
    genes = ["MALAT1", *SYMBOLS[1:-6], "MAX", "GC", "CPM", "TES", "sd", "ACTB"]
    table = values.iloc[:, : len(samples)].set_axis(samples, axis=1).set_axis(genes)
    table[samples[-1]] = (table[samples[-1]] * depth).round(3).astype(table.dtypes.iloc[0])
    table.loc["ACTB"] *= 10_000
    check(read(save(table.reset_index(names="gene"))), genes, table)
    check(read(save(table.T.reset_index(names="sample"))), genes, table)


@pytest.mark.parametrize(
    ("corner", "genes", "samples"),
    [
        ("sample", IDS, SAMPLES),
        ("sample", ["RPL3", "ZNF7", "SLC2A1", *SYMBOLS[3:]], SAMPLES),
        ("", SYMBOLS, [f"AAACCTGAGAAACC{a}{b}-1" for a in "AC" for b in "ACGT"]),
        (
            "",
            [f"{s} ({n})" for s, n in zip(SYMBOLS, ENTREZ, strict=True)],
            [f"ACH-00000{n}" for n in range(8)],
        ),
        ("gene", IDS, [f"GSM100{n}" for n in range(8)]),
    ],
)
def test_names_show_which_way_round(save, corner, genes, samples):
    table = COUNTS.set_axis(genes).set_axis(samples, axis=1)
    for laid in (table, table.T):
        check(read(save(laid.reset_index(names=corner))), genes, table)


def test_regulators_outweigh_xenas_corner_and_conflicts_are_refused(save):
    check(read(save(COUNTS.reset_index(names="sample")), regulators=["Qx2"]))
    path = save(COUNTS.set_axis(IDS).reset_index(names=""))
    with pytest.raises(InputError, match=r"signs of genes in rows.* in columns.*genes_in"):
        read(path, regulators=["P02"])
    check(read(path, regulators=["P02"], genes_in="rows"), IDS)


def test_a_wrong_first_guess_is_turned(save, monkeypatch):
    monkeypatch.setattr(gathering, "LARGE_VALUES", 1)
    thin = COUNTS.where(COUNTS.to_numpy().mean() * 3 < COUNTS, 0)
    check(read(save(thin.reset_index(names="sample")), regulators=["Qx2"]), values=thin)


@pytest.mark.parametrize("form", ["{s}|{n}", "{s} ({n})", "{i}.7_{s}", "{i}|{s}", "{s}_{i}"])
def test_regulators_match_a_part_of_a_name(form):
    genes = [form.format(s=s, n=n, i=i) for s, n, i in zip(SYMBOLS, ENTREZ, IDS, strict=True)]
    other = str(ENTREZ[4]) if "{n}" in form else f"{IDS[4]}.2"
    assert match_names(["Qx1", "QX3", other, "Qx"], genes).tolist() == [0, 2, 4]


@pytest.mark.filterwarnings("ignore")
def test_regulators_match_through_any_column_of_names(save, tmp_path):
    import anndata

    table = beside({"gene_id": IDS, "gene_name": SYMBOLS})
    cells = anndata.AnnData(COUNTS.T.to_numpy(), pd.DataFrame(index=SAMPLES))
    cells.var = pd.DataFrame({"gene_name": pd.Categorical(SYMBOLS)}, IDS)
    cells.write_h5ad(tmp_path / "x.h5ad")
    gct = save("#1.2\n40\t8\n" + table.to_csv(sep="\t", index=False), "x.gct")
    grn.convert(gct, tmp_path / "x.zarr")
    files = save(table), gct, tmp_path / "x.h5ad", tmp_path / "x.zarr"
    for source in (*files, table, cells, grn.read_expression(gct, transform="none")):
        assert matched(source, ["Qx2", "Qx5"]) == [1, 4]
        check(read(source, gene_names="gene_name"))
        assert matched(source, IDS[:2], gene_names="gene_name") == [0, 1]
    edges = grn.infer(gct, regulators=["Qx2"], method="relnet", gene_names="gene_name")
    assert set(edges.regulator) == {"Qx2"}


def test_chosen_names_may_be_numbers_repeated_or_absent(save):
    symbols = ["Y_RNA", "Y_RNA", "", "NA", "NA", *SYMBOLS[5:]]
    path = save(beside({"id": IDS, "symbol": symbols}, {"mine": ENTREZ}))
    check(read(path, gene_names="mine"), map(str, ENTREZ))
    genes = read(save(beside({"id": IDS, "symbol": symbols})), gene_names="symbol").genes
    assert sorted(genes[:2]) == ["Y_RNA", "Y_RNA-1"] and list(genes[2:5]) == IDS[2:5]


@pytest.mark.parametrize(
    "text",
    [
        (FIELD / "regulators-marked-no-a.tsv").read_text(),
        (FIELD / "regulators-semicolons-a.csv").read_text(),
        "id,symbol,domains\n" + "E1,Qx1,a;b\nE2,Qx2,a;b\nE3,Qx3,a;b\n" * 99,
        "Gene Information,,,Is TF?\nID,Name,DBD,\n"
        + "E1,Qx1,a,Yes\nE2,Qx2,a,Yes\nE3,Qx3,b,Yes\nE4,Qx4,a,No\n",
        "gene\tTF\nQx1\t1\nQx2\t1\nQx4\t0\nQx3\t1\n",
        "Qx1\tTRUE\nQx2\tTRUE\nQx3\tTRUE\nQx4\tFALSE\n",
        "Qx1\tTF\nQx2\tTF\nQx3\tcofactor\n",
        "E1\tQx1\nE2\tQx2\nE3\tQx3\n",
        "Symbol\tEnsembl\nA\tQx1\nB\tQx2\nC\tQx3\n",
    ],
)
def test_tables_of_regulators(save, text):
    assert match_names(read_names(save(text)), SYMBOLS).tolist() == [0, 1, 2]


GOLD = pd.read_csv(FIELD / "base-gold.tsv", sep="\t", names=["tf", "target"])
MATRIX = pd.crosstab(GOLD.tf, GOLD.target).rename_axis(None)
SQUARE = MATRIX.reindex(index=SYMBOLS[:12], columns=SYMBOLS[:12], fill_value=0)
GOLDS = {
    **{path.stem: path.read_text() for path in sorted(FIELD.glob("gold-*"))},
    "trrust": GOLD.assign(a="Unknown", b="12;34").to_csv(sep="\t", index=False, header=False),
    "pubmed": GOLD.assign(a=["12;34", "56", "78"] * 3).to_csv(sep="\t", index=False, header=False),
    "dorothea": GOLD.assign(c="A", mor=[1, 0, -1] * 3)[["tf", "c", "target", "mor"]].to_csv(),
    "collectri": pd.DataFrame({"source": "P1", "target": "P2"}, GOLD.index)
    .assign(source_genesymbol=GOLD.tf, target_genesymbol=GOLD.target, is_stimulation=[0, 1, 0] * 3)
    .to_csv(index=False),
    "regnetwork": GOLD.assign(a=7, b=0)[["tf", "a", "target", "b"]]
    .assign(b=range(90, 99))
    .to_csv(index=False, header=False),
    "yeastract": GOLD.assign(tf=GOLD.tf.str.upper()).to_csv(sep=";", index=False, header=False),
    "other header": GOLD.set_axis(["Factor", "Bound gene"], axis=1).to_csv(index=False),
    "signs": GOLD.assign(effect=["+", "", "dual"] * 3).to_csv(index=False),
    "wide matrix": MATRIX.to_csv(sep=";"),
    "titled matrix": "Table 1\n\n" + MATRIX.assign(Total=3).T.to_csv().replace("\n", ",\n"),
    "square": SQUARE.to_csv(),
    "turned square": (-SQUARE.T).to_csv(index_label="gene"),
}


@pytest.mark.parametrize("text", GOLDS.values(), ids=GOLDS)
def test_gold_standards_score_as_the_plain_one(save, text):
    edges = FIELD / "base-edges.tsv"
    assert grn.evaluate(edges, save(text)) == grn.evaluate(edges, GOLD)


def test_a_matrix_in_doubt_is_refused_and_the_advice_works(save):
    edges = pd.DataFrame([(a, b) for a in SQUARE for b in SQUARE], columns=GOLD.columns)
    with pytest.raises(InputError, match="'regulator' or 'target' in the corner"):
        grn.evaluate(edges, SQUARE)
    expected = grn.evaluate(edges, GOLD)
    assert grn.evaluate(edges, SQUARE.rename_axis("regulator")) == expected
    assert grn.evaluate(edges, save(SQUARE.T.to_csv(index_label="target"))) == expected
    with pytest.raises(InputError, match="do not match"):
        grn.evaluate(edges, GOLD.assign(target=IDS[:9]))
    with pytest.raises(InputError, match="0 in column 3"):
        grn.evaluate(edges, GOLD.assign(curated=[1, 1, 0] * 3, note="x"))


def test_letter_case_tells_genes_apart_where_the_network_says_so():
    edges = pd.DataFrame({"tf": ["dl", "dl", "Dl"], "target": ["Dl", "sna", "sna"]})
    found = grn.evaluate(edges, pd.DataFrame({"tf": ["dl", "twi"], "target": ["Dl", "SNA"]}))
    assert (found.judged_pairs, found.ranked_pairs, found.ranked_true_edges) == (6, 2, 1)
    gold = pd.DataFrame({"tf": ["Abf1p", "Abf1p", "Gal4p"], "target": ["GAL4", "GAL1", "GAL1"]})
    found = grn.evaluate(pd.DataFrame({"tf": ["ABF1", "GAL4"], "target": ["GAL4", "GAL1"]}), gold)
    assert (found.judged_pairs, found.ranked_true_edges) == (4, 2)


def test_sample_tables_from_the_field():
    expression = FIELD / "base-expression.tsv"
    plain = pd.DataFrame({"line": ["a", "b"] * 8, "dose": ["lo"] * 8 + ["hi"] * 8})
    for source, name, columns in [
        (expression, "covariates-extra-columns-a.tsv", ["line"]),
        (expression, "covariates-sideways-a.csv", ["line", "dose"]),
        (FIELD / "covariates-r-names-a.expression.tsv", "covariates-r-names-a.tsv", ["line"]),
    ]:
        found, expected = (
            grn.infer(source, covariates=table, method="relnet")
            for table in (FIELD / name, plain[columns])
        )
        np.testing.assert_allclose(found.weight, expected.weight, atol=1e-5)


def test_names_that_r_rewrote_match_either_way(save):
    typed, rewritten = ["1-a", "1 b", "c+"], ["X1.a", "X1.b", "c."]
    for ours, theirs in ((typed, rewritten), (rewritten, typed)):
        table = pd.DataFrame({"age": [3, 2, 1]}, theirs[::-1])
        for laid in (table, table.T):
            found = read_sample_table(save(laid.to_csv()), pd.Index(ours))
            assert found.age.tolist() == [1, 2, 3]


def test_labels_have_one_spelling():
    def labels(*names):
        return read(COUNTS.T, sample_table={"site": names * 4}).column("site").unique().tolist()

    assert labels("Z\u00fcrich", "Zu\u0308rich ") == ["Z\u00fcrich"]
    with pytest.raises(InputError, match=r"'Ctrl' and 'ctrl'.*letter case"):
        labels("Ctrl", "ctrl")


FEATURES = "".join(f"{i}\t{s}\tGene Expression\n" for i, s in zip(IDS, SYMBOLS, strict=True))
BARCODES = "\n".join(SAMPLES)


@pytest.mark.parametrize(
    ("matrix", "others"),
    [
        ("GSM1_a.mtx", {"GSM1_a_genes.tsv": FEATURES, "GSM1_a_barcodes.tsv": BARCODES}),
        ("GSM1_matrix_a.mtx", {"GSM1_features_a.tsv": FEATURES, "GSM1_barcodes_a.tsv": BARCODES}),
        (
            "Gene/filtered/matrix.mtx",
            {"Gene/filtered/features.tsv": FEATURES, "Gene/filtered/barcodes.tsv": BARCODES}
            | {"Gene/filtered/UniqueAndMult-EM.mtx": "", "Gene/raw/matrix.mtx": ""},
        ),
        (
            "cells_x_genes.mtx",
            {"cells_x_genes.genes.txt": "\n".join(IDS), "cells_x_genes.barcodes.txt": BARCODES}
            | {"cells_x_genes.genes.names.txt": "\n".join(SYMBOLS)},
        ),
        (
            "GSE1_counts.mtx",
            {"GSE1_genes.csv": pd.DataFrame({"x": SYMBOLS}).to_csv(), "GSE1_cells.txt": BARCODES}
            | {"GSE2_genes.csv": "other"},
        ),
    ],
)
def test_matrix_market_folders(tmp_path, matrix, others):
    for name, text in others.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    io.mmwrite(tmp_path / matrix, sparse.coo_array(COUNTS.T if "_x_" in matrix else COUNTS))
    check(read(tmp_path))
    check(read(tmp_path / matrix))


def test_a_parquet_folder_keeps_its_order(tmp_path):
    for part in range(20):
        COUNTS[2 * part :][:2].rename_axis("gene").to_parquet(tmp_path / f"part.{part}.parquet")
    check(read(tmp_path))


@pytest.mark.parametrize("name", ["sparse.h5ad", "cells.loom", "workbook.xlsx", "table.parquet"])
def test_binary_files_may_be_gzipped(tmp_path, name):
    plain = FIELD.parent / "inputs" / name
    (tmp_path / f"{name}.gz").write_bytes(gzip.compress(plain.read_bytes()))
    assert read(tmp_path / f"{name}.gz").fingerprint == read(plain).fingerprint


def test_our_own_fault_is_not_called_damage(monkeypatch):
    monkeypatch.setattr(gathering, "join", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        read(FIELD / "base-expression.tsv")


def test_the_summary_shows_both_ends():
    summary = grn.infer(FIELD / "base-expression.tsv", method="relnet").attrs["summary"]
    assert summary["Samples"] == "16 (P01, P02, P03, …, P14, P15, P16)"
