// The section about regulators' activities. The page has only each group's statistics.
// `mean`, `deviation` and `standing` run through the regulators, one group after another.
const activities = data.activities && {
  ...data.activities,
  ...Object.fromEntries(
    ["regulators", "mean", "deviation", "standing"].map((name) => [
      name,
      unpacked(data.activities[name]),
    ]),
  ),
};
const SHOWN_GROUPS = 40;

function showActivities(gene) {
  const column = activities.regulators.indexOf(gene);
  byId("activities-title").textContent =
    `Activity of ${genes[gene]}${activities.by ? ` by ${activities.by}` : ""}`;
  if (column < 0)
    showInstead(
      byId("means"),
      `${genes[gene]} is not among the ${counted(activities.regulators.length, "regulator")} with an activity.`,
    );
  else
    showFigure(byId("means"), `${genes[gene]} activity`, (width) =>
      describeMeans(gene, column, width),
    );
  if (activities.groups.length > 1)
    showFigure(byId("markers"), "activities by group", (width) => describeMarkers(gene, width));
}

function describeMeans(gene, column, width) {
  const all = activities.groups.map((name, group) => {
    const at = group * activities.regulators.length + column;
    const [mean, deviation] = [activities.mean[at], activities.deviation[at]];
    return {
      label: `${name} (${whole(activities.sizes[group])})`,
      mean,
      low: mean - deviation,
      high: mean + deviation,
    };
  });
  const groups = d3.sort(all, ({ mean }) => -mean).slice(0, SHOWN_GROUPS);
  const y = (_, row) => row;
  const marks = [
    Plot.ruleX([0], { stroke: COLOURS.faint }),
    Plot.ruleY(groups, { y, x1: "low", x2: "high", stroke: COLOURS.plain, strokeWidth: 2 }),
    Plot.dot(groups, {
      y,
      x: "mean",
      r: 5,
      fill: COLOURS.ink,
      title: ({ mean }) => `mean ${shortNumber(mean)}`,
    }),
  ];
  const cut =
    groups.length < all.length ? ` in the ${groups.length} groups where it is highest` : "";
  return {
    title: `The activity of ${genes[gene]}${cut}, with the number of samples`,
    legend: [
      { label: "Mean", symbol: d3.symbolCircle, colour: COLOURS.ink },
      { label: "± one standard deviation", line: true },
    ],
    plot: labelledRows(
      groups.map(({ label }) => label),
      width,
      { marks, x: { label: "Activity", nice: true } },
    ),
  };
}

// The regulators that stand out most in each of the largest groups.
function describeMarkers(gene, width) {
  const count = activities.regulators.length;
  const { standing } = activities;
  const largest = d3.sort(d3.range(activities.groups.length), (group) => -activities.sizes[group]);
  const groups = d3.sort(
    largest.slice(0, Math.min(SHOWN_GROUPS, Math.floor((0.58 * width - 50) / 16))),
  );
  const each = Math.max(1, Math.min(8, Math.floor(24 / groups.length)));
  const best = groups.flatMap((group) =>
    d3.sort(d3.range(count), (column) => -standing[group * count + column]).slice(0, each),
  );
  const columns = [
    ...d3.union(
      best,
      [activities.regulators.indexOf(gene)].filter((column) => column >= 0),
    ),
  ];
  const cells = d3.cross(groups, d3.range(columns.length), (x, y) => ({
    x,
    y,
    value: standing[x * count + columns[y]],
  }));
  const colour = d3.scaleDiverging([2, 0, -2], d3.interpolateRdBu).clamp(true);
  const href = (row) => addressOfGene(activities.regulators[columns[row]]);
  const names = activities.groups.map((name) => fitted(name, 150));
  const marks = [
    Plot.cell(cells, {
      x: "x",
      y: "y",
      fill: ({ value }) => colour(value || 0),
      href: ({ y }) => href(y),
      title: ({ x, value }) => `${activities.groups[x]}: ${shortNumber(value)}`,
    }),
    Plot.axisX({ tickFormat: (group) => names[group], tickRotate: -90, tickSize: 0, label: null }),
  ];
  const cut =
    groups.length < activities.groups.length ? ` of the ${groups.length} largest groups` : " group";
  return {
    title: `The regulators that mark each${cut}: mean activity, in standard deviations from that of all samples`,
    legend: [-2, -1, 0, 1, 2].map((value) => ({
      label: shortNumber(value),
      symbol: d3.symbolSquare,
      colour: colour(value),
    })),
    plot: labelledRows(
      columns.map((column) => genes[activities.regulators[column]]),
      width,
      {
        marks,
        href,
        bold: columns.indexOf(activities.regulators.indexOf(gene)),
        color: { type: "identity" },
        x: { type: "band", domain: groups, padding: 0.05, ticks: undefined },
        marginBottom: 14 + d3.max(groups, (group) => textWidth(names[group])),
      },
    ),
  };
}
