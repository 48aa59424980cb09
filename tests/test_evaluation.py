import json
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from daskgrn import InputError, evaluate
from daskgrn.cli import cli
from daskgrn.evaluation.metrics import MatrixScorer
from daskgrn.pairs.labelled import from_xarray
from daskgrn.pairs.ranking import each_pair_once

REFERENCE = Path(__file__).parent / "data" / "reference"


def table(rows):
    return pd.DataFrame(rows, columns=["regulator", "target", "weight"])


def edges_of(matrix, regulators, targets):
    cells = zip(*np.nonzero(matrix), strict=True)
    return table([(regulators[i], targets[j], float(matrix[i, j])) for i, j in cells])


GOLD = table([("a", "b", 1), ("a", "c", 1), ("b", "d", 1)])


@pytest.mark.parametrize("method", ["clr", "aracne"])
@pytest.mark.parametrize("kind", ["directed", "undirected"])
def test_areas_match_prroc(method, kind):
    folder = REFERENCE / "continuous"
    scores = pd.read_csv(folder / f"network-{method}.tsv", sep="\t", index_col=0)
    edges = edges_of(scores.to_numpy(), scores.index, scores.columns)
    # The reference judges every pair, so the non-edges are listed too.
    true = pd.read_csv(REFERENCE / "gold.tsv", sep="\t", names=edges.columns)
    pairs = pd.MultiIndex.from_product([scores.index] * 2, names=["regulator", "target"])
    gold = true.set_index(["regulator", "target"]).reindex(pairs, fill_value=0).reset_index()
    result = evaluate(edges, gold, undirected=kind == "undirected")
    expected = json.loads((folder / "areas.json").read_text())[f"{method} {kind}"]
    assert (result.auprc, result.auroc) == pytest.approx((expected["auprc"], expected["auroc"]))


def naive(edges, gold, undirected):
    """Every judged pair written out, and the area summed over tiny steps."""
    key = frozenset if undirected else tuple
    genes = {*gold.regulator, *gold.target}
    pairs = [(r, t) for r, t, _ in gold.to_numpy()]
    if gold.weight.all():
        pairs = [(r, t) for r in gold.regulator for t in genes]
    scores = {key(pair): -1.0 for pair in pairs if pair[0] != pair[1]}
    for r, t, weight in edges.to_numpy():
        if key((r, t)) in scores:
            scores[key((r, t))] = max(scores[key((r, t))], weight)
    true = {key((r, t)) for r, t, weight in gold.to_numpy() if weight}
    score, label = np.array(list(scores.values())), np.array([pair in true for pair in scores])
    levels = np.unique(score)[::-1]
    called = np.array([0, *((score >= level).sum() for level in levels)])
    found = np.array([0, *(label[score >= level].sum() for level in levels)])
    fine = np.linspace(1e-9, len(score), 200_001)
    hits = np.interp(fine, called, found)
    wins = np.sign(score[label][:, None] - score[~label]).mean()
    f_scores = (2 * found / (called + label.sum()))[1:][levels > 0]
    return np.trapezoid(hits / fine, hits) / label.sum(), (wins + 1) / 2, f_scores.max(), len(score)


@given(seed=st.integers(0, 999), undirected=st.booleans(), lists_non_edges=st.booleans())
def test_tables_and_matrices_agree_with_the_naive_scorer(seed, undirected, lists_non_edges):
    random = np.random.default_rng(seed)
    genes = [f"g{i}" for i in range(14)]
    gold = edges_of(random.random((5, 12)) < 0.6, genes, genes)
    gold["weight"] = (random.random(len(gold)) < 0.5).astype(int)
    gold = gold if lists_non_edges else gold[gold.weight > 0]
    matrix = random.integers(0, 5, (7, 13)).astype(np.float32)
    edges = edges_of(matrix, genes[1:8], genes[1:])
    result = evaluate(edges, gold, undirected=undirected)
    measured = result.auprc, result.auroc, result.best_f_score, result.judged_pairs
    assert measured == pytest.approx(naive(edges, gold, undirected), abs=1e-5)
    scorer = pickle.loads(pickle.dumps(MatrixScorer(gold, genes[1:8], genes[1:], undirected)))
    labels = {"regulator": genes[1:8], "target": genes[1:]}
    scores = from_xarray(xr.DataArray(matrix, labels))
    scores = (each_pair_once(scores) if undirected else scores).to_numpy()
    assert scorer.score(scores[scorer.rows][:, scorer.columns]) == result
    recall, precision = result.curve.precision_recall()
    assert np.trapezoid(precision, recall) == pytest.approx(result.auprc, abs=0.01)


def test_threshold_and_top_k():
    edges = table([("a", "b", 9), ("a", "d", 7), ("a", "c", 7), ("b", "a", 2), ("x", "a", 99)])
    result = evaluate(edges, GOLD, threshold=8, k=2)
    assert (result.f_score, result.precision_at_k) == (0.5, 0.75)
    assert (result.best_f_score, result.best_threshold) == (pytest.approx(2 / 3), 7)
    assert (result.judged_pairs, result.ranked_pairs, result.chance) == (6, 4, 0.5)


@pytest.mark.parametrize(
    ("top", "early_precision", "cut_short", "warning"),
    [
        (6, 2, False, None),
        (3, 2, False, "Not ranked +3 judged pairs tie for last. This affects the areas"),
        # One sure edge, then two places from a tie of five pairs that holds two edges.
        (1, (1 + 2 * 2 / 5) / 3 / 0.5, True, "Cut short +5 judged .* fill 2 of the top 3 places"),
    ],
)
def test_early_precision_and_a_ranking_cut_short(top, early_precision, cut_short, warning):
    pairs = ["ab", "ac", "bd", "ad", "ba", "bc"]
    result = evaluate(table([(*pair, 9 - at) for at, pair in enumerate(pairs[:top])]), GOLD)
    assert result.early_precision == pytest.approx(early_precision)
    assert (result.cut_short, result.unranked_pairs) == (cut_short, 6 - top)
    assert re.search(rf"Early precision +{early_precision:.2f}", text := str(result))
    assert ("If `top` cut" in text) == bool(warning and re.search(warning, text)) == (top < 6)


def test_a_file_without_a_header_ranks_by_row(tmp_path):
    (tmp_path / "ranking.tsv").write_text("a\tb\t1\na\tc\t1\nb\td\t1\na\td\t1\nb\ta\t1\n")
    assert evaluate(tmp_path / "ranking.tsv", GOLD).auprc == 1


def test_a_short_ranking_needs_no_table_of_all_pairs():
    gold = table([(f"r{i}", f"t{i}", 1) for i in range(100_000)])
    result = evaluate(gold.head(10), gold)
    assert (result.judged_pairs, result.ranked_true_edges) == (100_000 * 199_999, 10)


@pytest.mark.parametrize(
    ("edges", "gold", "options", "message"),
    [
        (table([("X", "Y", 1)]), GOLD, {}, r"\(X, Y\) do not match"),
        (table([("c", "a", 1)]), GOLD, {}, "regulator first"),
        (GOLD, GOLD.head(1), {}, "one non-edge"),
        (GOLD, GOLD, {"k": 0}, "`k` must"),
        (GOLD, GOLD, {"threshold": float("nan")}, "`threshold` must"),
    ],
)
def test_mistakes_are_named(edges, gold, options, message):
    with pytest.raises(InputError, match=message):
        evaluate(edges, gold, **options)


def test_command_prints_text_or_json(tmp_path):
    GOLD.to_csv(path := tmp_path / "gold.tsv", sep="\t", index=False)
    arguments = ["evaluate", str(path), str(path), "--undirected", "--threshold", "1"]
    assert "F-score at 1" in CliRunner().invoke(cli, arguments).stdout
    printed = json.loads(CliRunner().invoke(cli, [*arguments, "--json"]).stdout)
    assert (printed["auprc"], printed["auroc"], printed["judged_pairs"]) == (1, 1, 5)
    assert (printed["early_precision"], printed["cut_short"]) == (pytest.approx(5 / 3), False)
