// The section about the selected gene's edges.
const REGULON = 50;

// Counting edges would favour nearly silent genes, which gather many weak ones.
const census = remembered((part) => {
  const [targets, regulators, strength] = d3.range(3).map(() => new Float64Array(genes.length));
  const weights = edges.column("weight").values;
  const count = (gene, row) =>
    ++targets[gene] <= REGULON && (strength[gene] += Math.abs(weights[row]));
  for (let row = edges.starts[part]; row < edges.starts[part + 1]; row++) {
    count(edges.regulator[row], row);
    if (edges.directed) regulators[edges.target[row]]++;
    else count(edges.target[row], row);
  }
  const ranked = d3.sort(
    d3.range(genes.length).filter((gene) => targets[gene]),
    (gene) => -strength[gene],
  );
  return { targets, regulators, strength, ranked };
});

const chosenGroup = () => Math.max(0, edges.groups.indexOf(setting("group")));
const inGroup = (part) => (edges.groups.length ? ` in ${edges.groups[part]}` : "");
const TARGET = edges?.directed ? "target" : "partner";

function describeEdgesOf(gene) {
  const { targets, regulators } = census(chosenGroup());
  return (
    counted(targets[gene], TARGET) +
    (edges.directed ? `, ${counted(regulators[gene], "regulator")}` : "")
  );
}

const rankColumn = remembered(() => ({
  name: "rank",
  heading: "Rank",
  meaning: "The edge's place in the whole network, by weight.",
  values: Uint32Array.from(edges.part, (part, row) => row - edges.starts[part] + 1),
}));

// Whether a row passes the filters. A name is sought in the partners of `gene`, or else at both ends.
function edgeFilter(gene) {
  const tests = [];
  const [name, sign, prior] = [
    setting("name").trim().toLowerCase(),
    setting("sign"),
    setting("prior"),
  ];
  if (name) {
    const fits = genes.map((other, at) => at !== gene && other.toLowerCase().includes(name));
    tests.push((row) => fits[edges.regulator[row]] || fits[edges.target[row]]);
  }
  if (sign && edges.signColumn) {
    const { values } = edges.column(edges.signColumn);
    tests.push(sign === "negative" ? (row) => values[row] < 0 : (row) => values[row] >= 0);
  }
  if (prior && priorMarks) tests.push((row) => isInPrior(row) === (prior === "known"));
  for (const [limit, column, direction] of [
    ["least", "weight", 1],
    ["most", "weight", -1],
    ["q", "q_value", -1],
  ]) {
    const [typed, values] = [parseFloat(setting(limit)), edges.column(column)?.values];
    const bound = values instanceof Float32Array ? Math.fround(typed) : typed;
    if (values && !Number.isNaN(typed)) tests.push((row) => direction * (values[row] - bound) >= 0);
  }
  return Object.assign((row) => tests.every((test) => test(row)), { isSet: tests.length > 0 });
}

function showNetwork(gene) {
  const [part, passes] = [chosenGroup(), edgeFilter(gene)];
  const { targets, regulators, ranked } = census(part);
  const isOut = edges.directed
    ? (row) => edges.regulator[row] === gene
    : (row) => edges.touches(row, gene);
  const outgoing = edges.where(part, isOut).filter(passes);
  const incoming = edges.directed
    ? edges.where(part, (row) => edges.target[row] === gene).filter(passes)
    : [];
  const tab = (label, rows, all) =>
    `${label} (${passes.isSet ? `${whole(rows.length)} of ` : ""}${whole(all ?? 0)})`;
  const tabs = [
    ["targets", tab(edges.directed ? "Targets" : "Partners", outgoing, targets[gene])],
    edges.directed && ["regulators", tab("Regulators", incoming, regulators[gene])],
    edges.groups.length > 1 && ["groups", "In every group"],
    ["all", "All edges"],
  ].filter(Boolean);
  const usual = !targets[gene] && regulators[gene] ? "regulators" : "targets";
  const role = tabs.some(([value]) => value === setting("show")) ? setting("show") : usual;

  byId("group").value = edges.groups[part] ?? "";
  byId("chosen").textContent = genes[gene] ?? "No edges";
  const place = ranked.indexOf(gene) + 1;
  byId("standing").textContent = place
    ? `${edges.directed ? "regulator" : "gene"} ${whole(place)} of ${whole(ranked.length)} by strength${inGroup(part)}`
    : inGroup(part);
  showTabs(byId("roles"), "show", role, tabs);
  const rows = {
    targets: () => outgoing,
    regulators: () => incoming,
    groups: () => edges.where(undefined, (row) => edges.touches(row, gene) && passes(row)),
    all: () => edges.where(part, edgeFilter()),
  }[role]();
  showEdgeTable(gene, part, role, rows);
  showPicture(gene, part, role, incoming, outgoing, passes.isSet);
}

function showEdgeTable(gene, part, role, rows) {
  const group = edges.groups.length
    ? [{ name: "group", heading: "Group", values: edges.part, levels: edges.groups }]
    : [];
  let ends = edges.directed
    ? edges.ends
    : edges.ends.map((end, at) => ({ ...end, heading: at ? "Partner" : "Gene" }));
  if (role === "targets" || role === "regulators")
    ends = [edges.partners(rows, gene, ends[Number(role === "targets")].heading)];
  const numbers = edges.columns.map((column) => ({
    ...column,
    isSigned: column.name === edges.signColumn,
  }));
  const undirected = edges.directed
    ? []
    : [{ name: "undirected", values: new Uint8Array(edges.length), levels: ["true"] }];
  showTable(byId("edges"), {
    rows,
    columns: [...ends, ...(role === "groups" ? group : []), ...numbers, rankColumn()],
    saved: [...edges.ends, ...edges.columns, ...undirected, ...group],
    listed: (row) =>
      role === "all" ? [edges.regulator[row], edges.target[row]] : edges.partner(row, gene),
    fileName: `${role === "all" ? "edges" : `${genes[gene]} ${role === "targets" ? `${TARGET}s` : role}`}${role === "groups" ? "" : inGroup(part)}`,
  });
}

function showPicture(gene, part, role, incoming, outgoing, filtered) {
  if (!incoming.length && !outgoing.length) {
    const none = `${genes[gene]} has no edge${inGroup(part)}${filtered ? " that passes the filters" : ""}.`;
    return showInstead(byId("picture"), gene === undefined ? "The network is empty." : none);
  }
  // The side that the table shows gets two thirds of the places, and each gets what the other leaves.
  const places = Math.min(
    100,
    Math.max(2, Math.floor(setting("partners")) || Number(DEFAULTS.partners)),
  );
  const share = 2 * Math.round(((role === "regulators" ? 2 : 1) * places) / 6);
  const above = Math.min(incoming.length, Math.max(share, places - outgoing.length));
  const band = (label, all, count, side) => {
    const rows = all.slice(0, count);
    const which =
      rows.length < all.length
        ? `the strongest ${rows.length} of ${whole(all.length)}`
        : `all ${rows.length}`;
    return { heading: `${label}: ${which}`, rows, side };
  };
  const bands = [
    band("Regulators", incoming, above, -1),
    band(edges.directed ? "Targets" : "Partners", outgoing, places - above, 1),
  ].filter(({ rows }) => rows.length);
  const picture = {
    gene,
    part,
    bands,
    among: Boolean(setting("among")),
    title: `${genes[gene]}${inGroup(part)}${filtered ? ", filtered" : ""}. Thicker lines have more weight.`,
    isRegulator: (other) => edges.directed && census(part).targets[other] > 0,
  };
  showFigure(byId("picture"), `${genes[gene]} network${inGroup(part)}`, (...size) =>
    describePicture(picture, ...size),
  );
}

function setUpNetwork() {
  byId("network").hidden = byId("regulators").hidden = false;
  byId("group").append(...edges.groups.map((name) => new Option(`Group: ${name}`, name)));
  byId("group").hidden = !edges.groups.length;
  byId("by-group").hidden = edges.groups.length < 2;
  byId("sign").hidden = !edges.signColumn;
  byId("prior").hidden = !priorMarks;
  byId("q").hidden = !edges.column("q_value");
}
