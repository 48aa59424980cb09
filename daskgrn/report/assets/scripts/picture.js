// The picture of a gene: its regulators above it and its targets below, on two arcs, so that
// every name has a line of its own.
function edgeSign(row) {
  const value = edges.column(edges.signColumn)?.values[row];
  return value < 0 ? "negative" : value >= 0 ? "positive" : "plain";
}

const priorMarks = edges?.column("in_prior");
const meansYes = priorMarks?.levels?.map((word) => /^(true|yes|1)$/i.test(word));
const isInPrior = (row) =>
  meansYes ? meansYes[priorMarks.values[row]] : priorMarks.values[row] > 0;
const lineEnd = (sign) => (edges.directed ? (sign === "negative" ? "tick" : "arrow") : undefined);

// Places on the arcs, in pixels from the gene, for the rows of each band.
function arcPlaces(bands, halfWidth, step) {
  const alone = bands.length === 1;
  return bands.flatMap(({ rows, side }) => {
    const lines = Math.ceil(rows.length / 2);
    const reach = alone ? (lines - 1) / 2 : lines;
    return rows.map((row, at) => {
      // The strongest come first from the top, left then right.
      const line = Math.floor(at / 2);
      const level = alone ? line - reach : side > 0 ? line + 1 : line - reach;
      const x =
        (at % 2 ? 1 : -1) * halfWidth * Math.sqrt(1 - 0.9 * (level / Math.max(reach, 4)) ** 2);
      return { row, side, x, y: level * step };
    });
  });
}

// Each band has a `heading`, the `rows` to draw, and its `side`: −1 for edges into the gene.
function describePicture({ gene, part, title, bands, among, isRegulator }, width, slideHeight) {
  const partner = ({ row }) => edges.partner(row, gene);
  const drawn = bands.flatMap(({ rows }) => rows);
  const room = Math.min(
    d3.max(drawn, (row) => textWidth(genes[partner({ row })])),
    width / 2 - 62,
  );
  const lines = d3.sum(bands, ({ rows }) => Math.ceil(rows.length / 2));
  const wanted = slideHeight ? slideHeight - 135 : Math.min(width, 470);
  const step = Math.max(17, Math.min(wanted / lines, 44));
  const places = arcPlaces(bands, Math.min(width / 2 - room - 14, 290), step);
  const [top, bottom] = [
    Math.min(
      d3.min(places, (p) => p.y),
      -14,
    ),
    Math.max(
      d3.max(places, (p) => p.y),
      14,
    ),
  ];
  const headings = bands.map(({ heading, side }, at) => ({
    heading,
    y: at && side > 0 ? bottom + 26 : top - 26,
  }));
  const domain = [top - 38, bottom + (bands.length > 1 ? 38 : 14)];

  const name = fitted(genes[gene], Math.min(width / 2 - room - 10, 220), "bold");
  const box = { x: textWidth(name, "bold") / 2 + 8, y: 13 };
  const weights = edges.column("weight").values;
  const thickness = d3.scaleLinear(
    [0, d3.max(drawn, (row) => Math.abs(weights[row])) || 1],
    [0.7, 2.8],
  );
  const links = places.map((place) => {
    const { row, side, x, y } = place;
    const outer = 1 - 11 / Math.hypot(x, y);
    // Lines into the gene stop well short of it, where their ends are still apart.
    const clear = Math.min((box.x + 5) / Math.abs(x), (box.y + 5) / Math.abs(y));
    const [from, to] = side > 0 ? [0, outer] : [1, Math.min(Math.max(clear, 0.22), 0.8)];
    return { row, sign: edgeSign(row), x1: from * x, y1: from * y, x2: to * x, y2: to * y };
  });
  const signs = ["positive", "negative", "plain"].filter((sign) =>
    links.some((link) => link.sign === sign),
  );
  const ends = { x1: "x1", y1: "y1", x2: "x2", y2: "y2" };
  const href = (place) => addressOfGene(partner(place));
  const hint = (place) => `${genes[partner(place)]}: weight ${shortNumber(weights[place.row])}`;
  const known = (place) => Boolean(priorMarks) && isInPrior(place.row);
  const marks = [
    Plot.link(among ? linksAmong(places, partner, part, d3.max(drawn)) : [], {
      ...ends,
      stroke: COLOURS.faint,
    }),
    signs.map((sign) =>
      Plot.link(
        links.filter((link) => link.sign === sign),
        {
          ...ends,
          stroke: COLOURS[sign],
          strokeWidth: ({ row }) => thickness(Math.abs(weights[row])),
          markerEnd: marker(lineEnd(sign)),
          className: sign,
        },
      ),
    ),
    Plot.rect([box], { x1: -box.x, x2: box.x, y1: -box.y, y2: box.y, r: 7, fill: COLOURS.ink }),
    Plot.text([name], {
      x: 0,
      y: 0,
      text: (text) => text,
      fill: "#fff",
      fontWeight: "bold",
      className: "centre",
    }),
    Plot.dot(places, {
      x: "x",
      y: "y",
      r: 5,
      stroke: COLOURS.ink,
      href,
      title: hint,
      symbol: (place) => (known(place) ? "diamond" : "circle"),
      fill: (place) => (isRegulator(partner(place)) ? COLOURS.ink : "#fff"),
    }),
    [-1, 1].map((hand) =>
      Plot.text(
        places.filter(({ x }) => Math.sign(x) === hand),
        {
          x: "x",
          y: "y",
          dx: 11 * hand,
          textAnchor: hand > 0 ? "start" : "end",
          href,
          title: hint,
          text: (place) => fitted(genes[partner(place)], room),
          className: "partners",
        },
      ),
    ),
    Plot.text(headings, { x: 0, y: "y", text: "heading", fill: "#566070", className: "bands" }),
  ];
  return {
    title,
    legend: pictureLegend(
      signs,
      places.some(known),
      places.some((place) => isRegulator(partner(place))),
      among,
    ),
    plot: {
      width,
      height: domain[1] - domain[0],
      margin: 0,
      marks,
      axis: null,
      color: { type: "identity" },
      x: { domain: [-width / 2, width / 2] },
      y: { domain, reverse: true },
    },
  };
}

// Plot's own markers shrink with the line, until a weak edge shows neither direction nor sign.
const marker = (end) =>
  end &&
  ((colour) =>
    d3
      .create("svg:marker")
      .attr("viewBox", "-7 -7 14 14")
      .attr("markerWidth", 14)
      .attr("markerHeight", 14)
      .attr("markerUnits", "userSpaceOnUse")
      .attr("orient", "auto")
      .attr("stroke", colour)
      .attr("stroke-width", 2)
      .attr("fill", "none")
      .call((made) => made.append("path").attr("d", LINE_ENDS[end]))
      .node());

// Those that are as strong as the weakest of the gene's own.
function linksAmong(places, partner, part, weakest) {
  const at = new Map(places.map((place) => [partner(place), place]));
  return edges
    .where(
      part,
      (row) => row <= weakest && at.has(edges.regulator[row]) && at.has(edges.target[row]),
    )
    .map((row) => {
      const [from, to] = [at.get(edges.regulator[row]), at.get(edges.target[row])];
      return { x1: from.x, y1: from.y, x2: to.x, y2: to.y };
    });
}

function pictureLegend(signs, hasPrior, hasRegulators, among) {
  const labels = edges.directed
    ? {
        positive: "Rises with its regulator (activation)",
        negative: "Falls as it rises (repression)",
        plain: "Sign unknown",
      }
    : { positive: "Rise together", negative: "One falls as the other rises", plain: "Linked" };
  const kinds = edges.signColumn ? [...d3.union(["positive", "negative"], signs)] : signs;
  return [
    ...kinds.map((sign) => ({
      label: labels[sign],
      colour: COLOURS[sign],
      line: true,
      end: lineEnd(sign),
    })),
    hasRegulators && { label: "A regulator itself", symbol: d3.symbolCircle, colour: COLOURS.ink },
    hasPrior && {
      label: "Edge in the prior",
      symbol: d3.symbolDiamond,
      colour: COLOURS.ink,
      hollow: true,
    },
    among && { label: "Link between partners", colour: COLOURS.faint, line: true },
  ].filter(Boolean);
}
