// What the page is about: its header, and the run's summary.
function describeNetwork() {
  const linked = new Uint8Array(genes.length);
  for (const end of [edges.regulator, edges.target]) for (const gene of end) linked[gene] = 1;
  const kind = `${edges.directed ? "" : "undirected "}edge`;
  const { ofRun: count, limit: cut } = edges;
  return [
    edges.total > edges.length
      ? `The strongest ${whole(edges.length)} of `
      : cut && count === edges.total
        ? "The strongest "
        : "",
    counted(edges.total, kind),
    count > edges.total ? ` (a selection of the run's ${whole(count)})` : "",
    ` among ${counted(d3.sum(linked), "gene")}`,
    edges.groups.length ? `, in ${counted(edges.groups.length, "group")}` : "",
    edges.method ? `, inferred by ${edges.method}` : "",
    edges.samples ? ` from ${counted(edges.samples, "sample")}` : "",
    edges.directed
      ? ". An edge says that a regulator and a target vary together: a lead to test, not proof of regulation."
      : ". An edge says that two genes vary together, and not which acts on which.",
  ].join("");
}

function showAbout() {
  byId("title").textContent = data.title;
  byId("size").textContent = edges
    ? describeNetwork()
    : `Links that differ between groups: a table of ${counted(changes.total, "pair")} of genes.`;
  byId("how").textContent = edges?.how ?? "";
  const settings = Object.entries(data.settings);
  byId("run").hidden = !edges;
  byId("no-settings").hidden = settings.length > 0;
  byId("settings").append(...definitions(settings));
  byId("details").append(
    ...Object.entries(data.details).map(([heading, lines]) =>
      element(
        "details",
        {},
        element("summary", {}, heading),
        element("dl", {}, ...definitions(Object.entries(lines))),
      ),
    ),
  );
}
