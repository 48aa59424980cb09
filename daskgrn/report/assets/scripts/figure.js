// A figure: a plot with its title and legend in one SVG, drawn at the size at which it is shown.
const COLOURS = {
  positive: "#d55e00",
  negative: "#0072b2",
  plain: "#6b7684",
  faint: "#c9ced6",
  ink: "#1c2430",
};
const FONT = "Arial, Helvetica, sans-serif";
const FONT_SIZE = 13;
const ROW = 20;
const SLIDE = { width: 800, height: 450 };
const LINE_ENDS = { arrow: "M-4.5,-4L0,0L-4.5,4", tick: "M0,-5.5V5.5" };
const ruler = element("canvas").getContext("2d");

function textWidth(text, style = "") {
  ruler.font = `${style} ${FONT_SIZE}px ${FONT}`;
  return ruler.measureText(text).width;
}

function fitted(text, width, style) {
  const letters = [...text.slice(0, 200)];
  if (textWidth(text, style) <= width) return text;
  while (letters.length > 1 && textWidth(`${letters.join("")}…`, style) > width) letters.pop();
  return `${letters.join("")}…`;
}

function wrapped(text, width) {
  const lines = [];
  for (const word of text.split(" ")) {
    if (lines.length && textWidth(`${lines.at(-1)} ${word}`, "bold") <= width)
      lines[lines.length - 1] += ` ${word}`;
    else lines.push(fitted(word, width, "bold"));
  }
  return lines;
}

// Options for a plot with a row for each label, which is a link if `href` gives it an address.
function labelledRows(labels, width, { href, bold, marks, ...options }) {
  const room = Math.min(
    d3.max(labels, (label) => textWidth(label, "bold")),
    0.42 * width,
  );
  const margins = {
    marginTop: 4,
    marginBottom: 42,
    marginLeft: room + 12,
    marginRight: 18,
    ...options,
  };
  const rows = d3.range(labels.length);
  const names = Plot.text(rows, {
    y: (row) => row,
    frameAnchor: "left",
    textAnchor: "end",
    dx: -7,
    text: (row) => fitted(labels[row], room, "bold"),
    title: (row) => labels[row],
    fill: (row) => (href && row !== bold ? "#0b5cad" : COLOURS.ink),
    href,
  });
  const height = margins.marginTop + margins.marginBottom + ROW * labels.length;
  const chosen = Plot.barX(
    rows.filter((row) => row === bold),
    { y: (row) => row, fill: "#fff3cd", insetLeft: -room - 12 },
  );
  const x = { labelAnchor: "center", labelArrow: "none", ticks: width / 110, ...options.x };
  return {
    ...margins,
    width,
    height,
    x,
    y: { type: "band", domain: rows, axis: null },
    marks: [chosen, ...marks, names],
  };
}

// A legend's entry is a label with a `line` and perhaps its `end`, or with a `symbol`.
function drawLegend(svg, entries, width, top) {
  let [x, y] = [0, top + ROW / 2];
  for (const { label, colour = COLOURS.plain, line, end, dashed, symbol, hollow } of entries) {
    const [key, text] = [line ? 30 : 16, fitted(label, width - 32)];
    if (x && x + key + textWidth(text) > width) [x, y] = [0, y + ROW];
    const entry = svg.append("g").attr("class", "legend").attr("transform", `translate(${x} ${y})`);
    entry
      .append("path")
      .attr("d", line ? `M-23,0H0${LINE_ENDS[end] ?? ""}` : d3.symbol(symbol, 60)())
      .attr("transform", `translate(${line ? 24 : 7} 0)`)
      .attr("stroke-dasharray", dashed ? "4 3" : null)
      .attr("fill", line || hollow ? "none" : colour)
      .attr("stroke", colour)
      .attr("stroke-width", line ? 2 : 1.5);
    entry
      .append("text")
      .attr("x", key)
      .attr("dy", "0.32em")
      .attr("text-anchor", "start")
      .text(text);
    x += key + textWidth(text) + 16;
  }
  return entries.length ? y + ROW / 2 : top;
}

function composed({ title, legend = [], plot }, width, margin) {
  const svg = d3
    .create("svg")
    .attr("role", "img")
    .attr("aria-label", title)
    .attr("text-anchor", "middle")
    .attr("font-family", FONT)
    .attr("font-size", FONT_SIZE)
    .attr("color", COLOURS.ink)
    .attr("fill", "currentColor");
  const paper = svg.append("rect").attr("x", -margin).attr("y", -margin).attr("fill", "#fff");
  const lines = wrapped(title, width);
  svg
    .append("g")
    .attr("class", "title")
    .attr("font-weight", "bold")
    .attr("text-anchor", "start")
    .selectAll()
    .data(lines)
    .join("text")
    .attr("y", (_, at) => 14 + 18 * at)
    .text((line) => line);
  const top = 18 * lines.length + 6;
  const parts = [...Plot.plot(plot).children].filter((part) => part.tagName !== "style");
  svg
    .append("g")
    .attr("transform", `translate(0 ${top})`)
    .node()
    .append(...parts);
  const size = [width, drawLegend(svg, legend, width, top + plot.height + 4)].map(
    (side) => side + 2 * margin,
  );
  for (const box of [svg, paper]) box.attr("width", size[0]).attr("height", size[1]);
  return svg.attr("viewBox", [-margin, -margin, ...size]).node();
}

const drawings = new Map();
const sizeWatcher = new ResizeObserver((entries) => {
  // Drawing changes a height, which an observer may not do in its own turn.
  requestAnimationFrame(() => entries.forEach(({ target }) => drawings.get(target)?.()));
});

// `describe(width, height)` gives a title, a legend and Plot's options. Only a slide has a height.
function showFigure(container, fileName, describe) {
  const MARGIN = 16;
  const forSlide = () =>
    composed(
      describe(SLIDE.width - 2 * MARGIN, SLIDE.height - 2 * MARGIN),
      SLIDE.width - 2 * MARGIN,
      MARGIN,
    );
  const figure = element("figure");
  container.replaceChildren(
    figure,
    element(
      "div",
      { className: "controls" },
      button("Save SVG", () => download(`${fileName}.svg`, svgText(forSlide()), "image/svg+xml")),
      button("Save PNG", () => downloadPng(fileName, forSlide())),
    ),
  );
  let drawn;
  drawings.set(container, () => {
    const width = Math.max(240, Math.min(container.clientWidth, 900));
    if (width === drawn) return;
    figure.replaceChildren(composed(describe((drawn = width)), width, 0));
    // The tables and the search offer the same genes, without a hundred stops for the keyboard.
    for (const link of figure.querySelectorAll("a")) link.setAttribute("tabindex", -1);
  });
  drawings.get(container)();
  sizeWatcher.observe(container);
}

function showInstead(container, message) {
  drawings.delete(container);
  container.replaceChildren(element("p", { className: "hint" }, message));
}

// Bars with their `notes` at their ends.
function describeBars({ title, labels, values, notes, href, bold, label }, width) {
  const rows = d3.range(labels.length);
  const at = { x: (row) => values[row], y: (row) => row };
  const marks = [
    Plot.barX(rows, { ...at, fill: "#8fb4d9", href }),
    Plot.text(rows, {
      ...at,
      text: (row) => notes[row],
      textAnchor: "start",
      dx: 5,
      fill: "#566070",
    }),
  ];
  const marginRight = 10 + d3.max(notes, (note) => textWidth(note));
  const x = { label, domain: [0, d3.max(values) || 1] };
  return { title, plot: labelledRows(labels, width, { marks, href, bold, marginRight, x }) };
}
