// A table of pairs. Tabulator is given one page at a time, so that half a million rows stay quick.
const PAGE = 20;
const tables = new Map();

const alphabeticalPlaces = remembered((levels) => {
  const { compare } = new Intl.Collator("en", { numeric: true });
  const places = new Uint32Array(levels.length);
  d3.range(levels.length)
    .sort((a, b) => compare(levels[a], levels[b]))
    .forEach((level, at) => (places[level] = at));
  return places;
});

// Empty cells come last either way.
function sortedRows(rows, { values, levels }, direction) {
  const [places, sign] = [levels && alphabeticalPlaces(levels), direction === "desc" ? -1 : 1];
  const keys = new Float64Array(values.length);
  for (const row of rows) {
    const key = places ? places[values[row]] : values[row];
    keys[row] = Number.isNaN(key) ? Number.MAX_VALUE : sign * key;
  }
  return rows.slice().sort((a, b) => keys[a] - keys[b]);
}

const YES_OR_NO = new Map([
  ["true", "yes"],
  ["false", "no"],
]);

function cellContent({ name, values, levels, isGene, isSigned }, row) {
  const value = values[row];
  if (isGene) return geneLink(value);
  if (levels) return element("span", {}, YES_OR_NO.get(levels[value]) ?? levels[value]);
  const format =
    /correlation$|^difference$/.test(name) && !Number.isNaN(value) ? d3.format(".3f") : shortNumber;
  return element(
    "span",
    { className: isSigned ? (value < 0 ? "negative" : "positive") : "" },
    format(value),
  );
}

// Judged by the first rows. A longer name is cut, and shown in full when it is pointed at.
function columnWidth({ heading, values, levels }, rows) {
  const widest = levels
    ? d3.max(rows.slice(0, 10 * PAGE), (row) => textWidth(levels[values[row]]))
    : 0;
  return Math.ceil(Math.max(textWidth(heading, "bold") + 22, Math.min(widest ?? 0, 160) + 12, 66));
}

// `saved` are the columns of the download, and `listed(row)` the genes that a row adds to a copy.
function showTable(container, { rows, columns, saved, listed, fileName }) {
  const [sortSetting, pageSetting] = [`${container.id}-sort`, `${container.id}-page`];
  const pages = Math.max(1, Math.ceil(rows.length / PAGE));
  const clamped = (page) => Math.min(pages, Math.max(1, Math.floor(page) || 1));
  const inOrder = remembered((sort) => {
    const column = columns.find(({ name }) => name === sort.replace(/^-/, ""));
    return column ? sortedRows(rows, column, sort[0] === "-" ? "desc" : "asc") : rows;
  });
  const current = () => inOrder(setting(sortSetting));

  const [grid, pager] = [element("div"), element("span", { className: "pager" })];
  const count = element("span", { className: "count hint", role: "status" });
  const jump = element("input", { type: "number", min: 1, max: pages });
  jump.onchange = () => table.setPage(clamped(jump.valueAsNumber));
  const copied = element("span", { className: "copied hint", role: "status" });
  const names = () => [...new Set(current().flatMap(listed))].map((gene) => `${genes[gene]}\n`);
  const taking = [
    button("Copy genes", async () => {
      const list = names();
      copied.textContent = (await copy(list.join("")))
        ? `Copied ${counted(list.length, "gene")}.`
        : "The browser refused.";
    }),
    button("Save gene list", () => download(`${fileName}.txt`, names().join(""), "text/plain")),
    button("Save table (CSV)", () => downloadCsv(fileName, saved, current())),
  ];
  for (const control of taking) control.disabled = !rows.length;
  const meanings = columns
    .filter(({ meaning }) => meaning)
    .map(({ heading, meaning }) => [heading, meaning]);

  // The old table's height is kept until the new one is filled, or the page would jump.
  container.style.minHeight = `${container.offsetHeight}px`;
  tables.get(container)?.then((old) => old.destroy());
  container.replaceChildren(
    element(
      "div",
      { className: "controls" },
      pager,
      element("label", {}, "Page ", jump, ` of ${whole(pages)}`),
      count,
    ),
    grid,
    element("div", { className: "controls" }, ...taking, copied),
    element("dl", { className: "hint" }, ...definitions(meanings)),
  );

  async function page(_url, _config, { page: number, sort: [sorter] }) {
    if (!grid.isConnected) return { last_page: pages, data: [] };
    const sort = sorter ? `${sorter.dir === "desc" ? "-" : ""}${columns[sorter.field].name}` : "";
    noteInAddress({ [sortSetting]: sort, [pageSetting]: number > 1 ? number : "" });
    const first = PAGE * ((jump.value = number) - 1);
    const shown = current().slice(first, first + PAGE);
    count.textContent = `${whole(first + Math.sign(shown.length))} to ${whole(first + shown.length)} of ${whole(rows.length)}`;
    return { last_page: pages, data: shown.map((row) => ({ row })) };
  }

  const sort = setting(sortSetting);
  const sorted = columns.findIndex(({ name }) => name === sort.replace(/^-/, ""));
  const table = new Tabulator(grid, {
    columns: columns.map((column, at) => ({
      // Tabulator takes a string as markup, so it is given only elements.
      field: String(at),
      title: "",
      titleFormatter: () => element("button", { title: column.meaning ?? "" }, column.heading),
      formatter: (cell) => cellContent(column, cell.getData().row),
      hozAlign: column.isGene ? "left" : "right",
      headerHozAlign: column.isGene ? "left" : "right",
      headerSortStartingDir: column.levels || /rank|_value/.test(column.name) ? "asc" : "desc",
      minWidth: columnWidth(column, rows),
      resizable: false,
    })),
    layout: "fitColumns",
    renderVertical: "basic",
    placeholder: "No row matches.",
    keybindings: false,
    ajaxURL: "rows",
    ajaxRequestFunc: page,
    dataLoader: false,
    sortMode: "remote",
    columnHeaderSortMulti: false,
    initialSort:
      sorted < 0 ? [] : [{ column: String(sorted), dir: sort[0] === "-" ? "desc" : "asc" }],
    pagination: true,
    paginationMode: "remote",
    paginationSize: PAGE,
    paginationElement: pager,
    paginationButtonCount: 0,
    paginationInitialPage: clamped(Number(setting(pageSetting))),
  });
  tables.set(container, new Promise((done) => table.on("dataProcessed", () => done(table))));
  table.on("dataProcessed", () => grid.isConnected && (container.style.minHeight = ""));
}
