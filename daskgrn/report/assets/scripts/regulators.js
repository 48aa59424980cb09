// The section that ranks the regulators, and counts the selected gene's edges in each group.
function showRegulators(gene, part) {
  const { ranked, strength, targets } = census(part);
  const top = ranked.slice(0, 20);
  if (!top.length) return showInstead(byId("ranking"), "There are none.");
  showFigure(byId("ranking"), `top regulators${inGroup(part)}`, (width) =>
    describeBars(
      {
        title: `By the summed weight of their ${REGULON} strongest edges${inGroup(part)}`,
        label: "Summed weight",
        labels: top.map((other) => genes[other]),
        values: top.map((other) => strength[other]),
        notes: top.map((other) => counted(targets[other], TARGET)),
        href: (row) => addressOfGene(top[row]),
        bold: top.indexOf(gene),
      },
      width,
    ),
  );
  if (edges.groups.length < 2) return;
  const counts = edges.groups.map(
    (_, group) => edges.where(group, (row) => edges.touches(row, gene)).length,
  );
  const groups = d3.sort(d3.range(counts.length), (group) => -counts[group]).slice(0, 20);
  showFigure(byId("by-group"), `${genes[gene]} by group`, (width) =>
    describeBars(
      {
        title: `The edges of ${genes[gene]} in each group${groups.length < counts.length ? " (the 20 with most)" : ""}`,
        label: "Edges",
        labels: groups.map((group) => edges.groups[group]),
        values: groups.map((group) => counts[group]),
        notes: groups.map((group) => whole(counts[group])),
        bold: groups.indexOf(part),
        href: (row) =>
          addressWith({ group: edges.groups[groups[row]], comparison: "", ...FIRST_PAGES }),
      },
      width,
    ),
  );
}
