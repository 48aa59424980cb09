// The section about links that change between groups.
const comparisonName = ({ group, reference }) => `${group} against ${reference}`;
const qValues = changes?.column("q_value").values;
const isSignificant = (row) => qValues[row] <= Math.max(changes.fdr, Math.fround(changes.fdr));

// The one in the address, or else that of the selected group.
function chosenComparison() {
  const named = changes.comparisons.findIndex(
    (sides) => comparisonName(sides) === setting("comparison"),
  );
  const selected = edges?.groups[chosenGroup()];
  return named >= 0
    ? named
    : Math.max(
        0,
        changes.comparisons.findIndex(({ group }) => group === selected),
      );
}

// Each regulator with its number of significant changes, the most first. The table's own tallies,
// if it has them, also count the rows that were not kept.
const rewired = remembered((part) => {
  const [changed, size] = ["regulon_changed", "regulon_size"].map(
    (name) => changes.column(name)?.values,
  );
  const found = d3
    .groups(changes.where(part, isSignificant), (row) => changes.regulator[row])
    .map(([gene, rows]) => {
      const count = changed?.[rows[0]] ?? rows.length;
      return { gene, count, note: whole(count) + (size ? ` of ${whole(size[rows[0]])}` : "") };
    });
  return d3.sort(found, ({ count }) => -count);
});

function showChanges(gene) {
  const part = chosenComparison();
  const sides = changes.comparisons[part];
  byId("changes-title").textContent = sides
    ? `Changes of ${genes[gene]}: ${comparisonName(sides)}`
    : "No changes";
  if (!sides) return;
  byId("comparison").value = comparisonName(sides);
  byId("changes-size").textContent =
    `Among all genes, the table has ${counted(sides.significant, "change")} with q ≤ ${changes.fdr}.` +
    (changes.total > changes.length
      ? ` The page holds the ${whole(changes.length)} most significant of ${counted(changes.total, "row")}.`
      : "");
  const all = changes.where(part, setting("weak") ? () => true : isSignificant);
  // Two regulators are listed both ways round, with one result.
  const own = d3
    .groups(
      all.filter((row) => changes.touches(row, gene)),
      (row) => changes.partner(row, gene),
    )
    .map(([, [row]]) => row);
  const scope = setting("changes") === "all" ? "all" : "own";
  showTabs(byId("scopes"), "changes", scope, [
    ["own", `Of ${genes[gene]} (${whole(own.length)})`],
    ["all", `All (${whole(all.length)})`],
  ]);
  const side = (name) => ({
    name,
    values: changes.part,
    levels: changes.comparisons.map((other) => other[name]),
  });
  showTable(byId("changed"), {
    rows: scope === "all" ? all : own,
    columns: [
      ...(scope === "all" ? changes.ends : [changes.partners(own, gene, "Partner")]),
      ...changes.columns.filter(({ meaning }) => meaning),
    ],
    saved: [
      ...changes.ends,
      ...d3.sort(changes.columns, ({ name }) => name !== "difference"),
      side("group"),
      side("reference"),
    ],
    listed: (row) =>
      scope === "all" ? [changes.regulator[row], changes.target[row]] : changes.partner(row, gene),
    fileName: `${scope === "all" ? "" : genes[gene]} changes ${comparisonName(sides)}`,
  });
  if (own.length)
    showFigure(byId("shifts"), `${genes[gene]} changes`, (width) =>
      describeShifts(gene, own, sides, width),
    );
  else showInstead(byId("shifts"), `No link of ${genes[gene]} changes significantly.`);
  const top = rewired(part).slice(0, 10);
  if (!top.length) return showInstead(byId("rewired"), "");
  showFigure(byId("rewired"), "rewired regulators", (width) =>
    describeBars(
      {
        title: `The regulators with most changes: ${comparisonName(sides)}`,
        label: `Links with q ≤ ${changes.fdr}`,
        labels: top.map((other) => genes[other.gene]),
        values: top.map(({ count }) => count),
        notes: top.map(({ note }) => note),
        href: (row) => addressOfGene(top[row].gene),
        bold: top.findIndex((other) => other.gene === gene),
      },
      width,
    ),
  );
}

function describeShifts(gene, own, { group, reference }, width) {
  const [before, after] = ["reference", "group"].map(
    (side) => changes.column(`${side}_correlation`).values,
  );
  const shown = own
    .slice(0, 15)
    .map((row, y) => ({
      y,
      before: before[row],
      after: after[row],
      partner: changes.partner(row, gene),
    }));
  const marks = [
    Plot.ruleX([0], { stroke: COLOURS.faint }),
    Plot.link(shown, { x1: "before", x2: "after", y: "y", stroke: COLOURS.plain }),
    Plot.dot(shown, { x: "before", y: "y", r: 4.5, fill: "#fff", stroke: COLOURS.ink }),
    Plot.dot(shown, { x: "after", y: "y", r: 5, fill: COLOURS.ink }),
  ];
  const options = {
    marks,
    href: (y) => addressOfGene(shown[y].partner),
    x: { label: "Correlation", inset: 8, nice: true },
  };
  const key = { symbol: d3.symbolCircle, colour: COLOURS.ink };
  return {
    title: `The links of ${genes[gene]}${own.length > shown.length ? `: the ${shown.length} surest changes of ${whole(own.length)}` : " in each group"}`,
    legend: [
      { ...key, label: reference, hollow: true },
      { ...key, label: group },
    ],
    plot: labelledRows(
      shown.map(({ partner }) => genes[partner]),
      width,
      options,
    ),
  };
}

function setUpChanges() {
  byId("changes").hidden = false;
  byId("comparison").append(
    ...changes.comparisons.map((sides) => new Option(comparisonName(sides), comparisonName(sides))),
  );
}
