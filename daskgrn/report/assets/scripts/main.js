// Every section follows the gene in the address.
const topGenes = () =>
  edges ? census(chosenGroup()).ranked : rewired(chosenComparison()).map(({ gene }) => gene);

function describeGene(gene) {
  if (edges) return describeEdgesOf(gene);
  return counted(
    changes.where(chosenComparison(), (row) => changes.touches(row, gene) && isSignificant(row))
      .length,
    "change",
  );
}

let shownGene;

function show() {
  const [named, top] = [setting("gene"), topGenes()];
  const gene = geneNumbers.get(named) ?? top[0] ?? (genes.length ? 0 : undefined);
  // So that the gene stays when the group changes.
  if (!named && gene !== undefined) noteInAddress({ gene: genes[gene] });
  byId("notice").hidden = !named || geneNumbers.has(named);
  byId("notice").textContent = `${named} is not on this page.`;
  document.title = gene === undefined ? data.title : `${genes[gene]} · ${data.title}`;
  const [focused, section] = [document.activeElement, document.activeElement.closest("section")];

  showControls();
  byId("top").replaceChildren(
    new Option(edges?.directed === false ? "Top genes…" : "Top regulators…", ""),
    ...top
      .slice(0, 100)
      .map((other, at) => new Option(`${at + 1}. ${genes[other]}`, other, false, other === gene)),
  );
  if (edges) showNetwork(gene);
  if (changes) showChanges(gene);
  if (activities) showActivities(gene);
  if (edges) showRegulators(gene, chosenGroup());
  if (data.accuracy) showAccuracy();

  // The keyboard carries on from where the link was.
  if (!focused.isConnected)
    (byId(focused.id) ?? section?.querySelector("h2"))?.focus({ preventScroll: true });
  if (gene !== shownGene && section?.id === "regulators") byId("network").scrollIntoView();
  shownGene = gene;
}

function showContents() {
  for (const section of document.querySelectorAll("section:not([hidden])")) {
    // The address holds the view, so it cannot also name a section.
    const onclick = (event) => {
      event.preventDefault();
      section.scrollIntoView();
      section.querySelector("h2").focus({ preventScroll: true });
    };
    byId("contents").append(
      element("a", { href: "", onclick, tabIndex: -1 }, section.dataset.label),
    );
  }
}

showAbout();
if (edges) setUpNetwork();
if (changes) setUpChanges();
byId("activities").hidden = !activities;
byId("accuracy").hidden = !data.accuracy;
showContents();
setUpSearch(describeGene);
bindControls(show);
byId("top").onchange = ({ target }) =>
  target.value && (location.hash = addressOfGene(Number(target.value)));
addEventListener("hashchange", show);
show();
