"""The report in Chromium, as its reader uses it."""

import itertools
import shutil
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib import image
from report_tables import HOSTILE, REGULATORS, TARGETS, changes_table, edges_table, grouped_edges

import daskgrn as grn
from daskgrn.io.edges.reader import read_edges

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
pytestmark = pytest.mark.slow

NAMES = "#edges .tabulator-row .gene"
LABELS = "#picture .partners text"
EDGES = edges_table()


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def opened(browser, tmp_path):
    """Writes and opens a report offline. Afterwards checks that it neither failed nor fetched."""
    permissions = ["clipboard-read", "clipboard-write"]
    page, trouble = browser.new_page(offline=True, permissions=permissions), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or trouble.append(r))

    def open_report(edges=None, view="", **options):
        if edges is not None:
            grn.write_report(edges, tmp_path / "report.html", **options)
        page.goto("about:blank")
        page.goto((tmp_path / "report.html").as_uri() + view)
        return page

    yield open_report
    assert not trouble
    page.close()


def find(page, text):
    page.fill("#search", text)
    page.press("#search", "Enter")


def shows(page, gene):
    expect(page.locator("#chosen")).to_have_text(gene)
    expect(page.locator("#picture .centre")).to_have_text(gene)


def drawn(page):
    """The partners' labels, without their hints."""
    return page.locator(LABELS).evaluate_all("labels => labels.map((l) => l.firstChild.data)")


def saved(page, place, label):
    with page.expect_download() as download:
        page.locator(place).get_by_role("button", name=label).click()
    path = Path(download.value.path())
    return Path(shutil.copy(path, path.parent / download.value.suggested_filename))


def test_the_search_offers_genes_and_moves_only_when_one_is_chosen(opened):
    page = opened(EDGES)
    page.locator("#search").press_sequentially("arid5")
    expect(page.locator("#matches b")).to_have_text(["ARID5A", "ARID5B"])
    shows(page, "FOXM1")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    shows(page, "ARID5B")
    for gene in ("dl", "Dl"):
        find(page, gene)
        shows(page, gene)
    page.fill("#search", "foxm")
    page.click("#matches b")
    shows(page, "FOXM1")
    find(page, "nothing")
    expect(page.locator("#matches")).to_contain_text("No gene")


def test_labels_lead_on_and_back_and_bookmarks_return(opened):
    page = opened(EDGES)
    page.select_option("[name=sign]", "negative")
    page.click("#edges [data-page=next]")
    expect(page.locator("#edges .count")).to_have_text("21 to 40 of 41")
    rows, bookmark = page.locator(NAMES).all_inner_texts(), "#" + page.url.partition("#")[2]
    page.locator(LABELS, has_text="T2:").click()
    shows(page, "T2")
    expect(page.locator(NAMES)).to_have_text(REGULATORS)
    page.go_back()
    shows(page, "FOXM1")
    expect(page.locator(NAMES)).to_have_text(rows)
    expect(opened(view=bookmark).locator(NAMES)).to_have_text(rows)
    expect(opened(view="#gene=absent&edges-page=x").locator("#notice")).to_contain_text("absent")


def test_targets_and_regulators_are_apart_and_repression_is_marked(opened):
    page = opened(EDGES, "#gene=AR")
    expect(page.locator("#roles a")).to_have_text(["Targets (125)", "Regulators (5)", "All edges"])
    expect(page.locator(NAMES)).to_have_text(TARGETS[:20])
    assert set(drawn(page)) == {*TARGETS[:25], *REGULATORS} - {"AR"}
    own = pd.concat([EDGES[EDGES.regulator == "AR"][:25], EDGES[EDGES.target == "AR"]])
    assert page.locator("#picture .negative > path").count() == (own.correlation < 0).sum()
    expect(page.locator("#picture .legend", has_text="repression")).to_be_visible()
    page.click("#show-regulators")
    expect(page.locator(NAMES)).to_have_text([gene for gene in REGULATORS if gene != "AR"])


def test_an_undirected_network_has_no_arrows(opened):
    page = opened(EDGES[EDGES.target.isin(TARGETS)].assign(undirected=True), "#gene=T3")
    expect(page.locator("#show-targets")).to_have_text("Partners (6)")
    assert len(drawn(page)) == 6 and not page.locator("#picture marker").count()


def test_sorting_filters_and_the_jump(opened):
    page = opened(EDGES, "#show=all")
    page.fill("#edges input", "30")
    page.press("#edges input", "Enter")
    expect(page.locator("#edges .count")).to_have_text("581 to 600 of 750")
    for _ in range(2):
        page.get_by_role("button", name="Weight").press("Enter")
    expect(page.locator(NAMES).first).to_have_text("dl")
    page.fill("[name=most]", "20")
    page.fill("[name=name]", "t11")
    expected = EDGES[(EDGES.weight <= 20) & EDGES.target.str.contains("T11")][::-1]
    expect(page.locator(NAMES)).to_have_text(expected.iloc[:20, :2].values.ravel().tolist())


def test_genes_tables_and_pictures_can_be_taken_away(opened):
    page = opened(EDGES, "#gene=FOXM1&sign=negative")
    expected = EDGES.query("regulator == 'FOXM1' and correlation < 0").reset_index(drop=True)
    page.get_by_role("button", name="Copy genes").click()
    expect(page.locator("#edges .copied")).to_have_text("Copied 41 genes.")
    assert page.evaluate("navigator.clipboard.readText()").split() == expected.target.tolist()
    assert saved(page, "#edges", "gene list").read_text().split() == expected.target.tolist()
    pd.testing.assert_frame_equal(pd.read_csv(saved(page, "#edges", "CSV")), expected)
    text = " ".join(ElementTree.parse(saved(page, "#picture", "SVG")).getroot().itertext())
    assert all(word in text for word in ("FOXM1", "T2", "repression"))
    pixels = image.imread(saved(page, "#picture", "PNG"))
    assert pixels.shape[1] == 2400 and pixels[..., 3].all() and 0.5 < pixels.mean() < 0.999


@pytest.mark.parametrize("partners", [10, 50, 100])
def test_the_picture_fits_with_legible_labels_at_any_width(opened, partners):
    page = opened(EDGES.replace({"T5": "ENSG00000141510"}), f"#gene=AR&partners={partners}")
    for width in (1366, 390):
        page.set_viewport_size({"width": width, "height": 800})
        page.wait_for_function(
            "() => picture.querySelector('svg').width.baseVal.value == picture.clientWidth"
        )
        frame, *boxes = page.locator("#picture svg, #picture text").evaluate_all(
            "all => all.map((part) => part.getBoundingClientRect().toJSON())"
        )
        assert len(drawn(page)) == partners and min(box["height"] for box in boxes) >= 13
        for box in boxes:
            assert frame["left"] <= box["left"] + 1 and box["right"] <= frame["right"] + 1
            assert frame["top"] <= box["top"] + 1 and box["bottom"] <= frame["bottom"] + 1
        for a, b in itertools.combinations(boxes, 2):
            across = min(a["right"], b["right"]) - max(a["left"], b["left"])
            assert min(across, min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])) <= 0
        page.wait_for_function(f"() => document.documentElement.scrollWidth <= {width}")


def test_the_wheel_scrolls_and_the_keyboard_soon_reaches_next(opened):
    page = opened(EDGES)
    expect(page.locator(NAMES)).to_have_count(20)
    for _ in range(10):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#edges .count")).to_have_text("21 to 40 of 125")
    page.keyboard.press("Enter")
    expect(page.locator("#edges .count")).to_have_text("41 to 60 of 125")
    page.hover("#picture svg")
    before = page.evaluate("scrollY")
    page.mouse.wheel(0, 300)
    page.wait_for_function(f"() => scrollY > {before}")


def test_names_stay_text_everywhere(opened):
    edges = pd.DataFrame(itertools.permutations(HOSTILE, 2), columns=["regulator", "target"])
    edges = edges.assign(weight=1.0, group=HOSTILE[1], **{HOSTILE[1]: HOSTILE[1]})
    changes = changes_table().assign(regulator=HOSTILE[1], group=HOSTILE[0], change=HOSTILE[1])
    activities = pd.DataFrame(np.eye(8), columns=HOSTILE)
    about = {"groups": "type", "sample_table": pd.DataFrame({"type": HOSTILE})}
    page = opened(edges, title=HOSTILE[1], changes=changes, activities=activities, **about)
    for gene in HOSTILE:
        find(page, gene)
        expect(page.locator("#chosen")).to_have_text(gene)
        page.reload()
        expect(page.locator(NAMES)).to_have_text([other for other in HOSTILE if other != gene])
    table = saved(page, "#edges", "CSV")
    assert "\"'=HYPERLINK" in table.read_text(encoding="utf-8")
    assert read_edges(table).target.tolist() == HOSTILE[:-1]
    assert HOSTILE[4] in ElementTree.parse(saved(page, "#picture", "SVG")).getroot().itertext()
    assert page.evaluate("window.ran") is None and not page.locator("img").count()


def test_groups_prior_edges_changes_and_activities_follow_the_gene(opened):
    activities = pd.DataFrame({"AR": [1.0, 2, 5, 6], "FOXM1": [3.0, 4, 0, 1]})
    about = {"groups": "type", "sample_table": pd.DataFrame({"type": list("BBTT")})}
    page = opened(grouped_edges(), changes=changes_table(), activities=activities, **about)
    expect(page.locator("#changed .count")).to_have_text("1 to 2 of 2")
    expect(page.locator("#picture .legend", has_text="prior")).to_be_visible()
    page.locator("#markers a text", has_text="AR").click()
    shows(page, "AR")
    expect(page.locator("#changed .count")).to_have_text("1 to 5 of 5")
    assert page.locator("#means circle title").all_text_contents() == ["mean 5.500", "mean 1.500"]
    page.select_option("[name=prior]", "known")
    expect(page.locator(NAMES)).to_have_text(["T1", "T7", "T100"])
    page.select_option("#group", "stimulated")
    expect(page.locator(NAMES)).to_have_text(["T100"])
    assert drawn(page) == ["T100"]
    page.click("#show-groups")
    assert pd.read_csv(saved(page, "#edges", "CSV")).group.tolist() == ["control"] * 3 + [
        "stimulated"
    ]


def test_changes_alone(opened, tmp_path):
    changes_table().to_csv(tmp_path / "changes.tsv", sep="\t", index=False)
    page = opened(tmp_path / "changes.tsv")
    expect(page.locator("#changes-title")).to_have_text("Changes of AR: stimulated against control")
    expect(page.locator("#network")).to_be_hidden()
    page.click("#changes-all")
    page.check("[name=weak]")
    expect(page.locator("#changed .count")).to_have_text("1 to 12 of 12")
    table = pd.read_csv(saved(page, "#changed", "CSV"))
    pd.testing.assert_frame_equal(table, changes_table(), check_like=True, atol=0)


def test_a_run_from_one_command(daskgrn, opened):
    daskgrn("simulate", "-o", "liver")
    options = ["--fdr", 0.05, "--top", 300, "--report", "report.html", "--gold", "liver/gold.tsv"]
    daskgrn("infer", "liver/expression.tsv", "-o", "edges.tsv", *options)
    page = opened()
    expect(page.locator("h1")).to_have_text("liver/expression.tsv")
    expect(page.locator("header")).to_contain_text("mutual information")
    expect(page.locator("#settings")).to_contain_text("bspline")
    expect(page.locator("#edges dt")).to_have_text(["Weight", "Correlation", "q-value", "Rank"])
    edges = len(grn.simulate().network)
    expect(page.locator("#pr .title")).to_contain_text(f"liver/gold.tsv ({edges} edges)")
    expect(page.locator("#judged")).to_contain_text("kept only its top 300 edges")
    expect(page.locator("#roc .curve")).to_be_visible()


def test_half_a_million_edges_stay_quick(opened):
    rows, columns = np.divmod(np.random.default_rng(0).permutation(500_000), 1000)
    edges = pd.DataFrame({"regulator": rows, "target": columns}).map("G{}".format)
    page = opened(edges.assign(weight=np.linspace(9, 1, len(edges))), "#show=all")
    expect(page.locator("#edges .count")).to_have_text("1 to 20 of 500,000")
    start = time.perf_counter()
    page.get_by_role("button", name="Target").click()
    expect(page.locator(NAMES).nth(1)).to_have_text("G0")
    find(page, "g700")
    expect(page.locator("#edges .count")).to_have_text("1 to 20 of 500")
    assert time.perf_counter() - start < 10


def test_empty_results(opened):
    page = opened(EDGES[:0], changes=changes_table()[:0])
    expect(page.locator("#edges")).to_contain_text("No row matches.")
    expect(opened(changes_table()[:0]).locator("#changes-title")).to_have_text("No changes")
