// Taking results away: the clipboard, tables and pictures.
const FORMULA = new RegExp(`^${data.formula}`);

function download(name, content, type) {
  const href = URL.createObjectURL(new Blob([content], { type }));
  element("a", {
    href,
    download: name.replace(/[^\p{L}\p{N}.]+/gu, "-").replace(/^[-.]+/, ""),
  }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// As daskgrn writes CSV: a leading ' keeps a spreadsheet from running a name as a formula.
function downloadCsv(name, columns, rows) {
  const asText = (text) => (FORMULA.test(text) ? `'${text}` : text);
  const cells = columns.map(({ values, levels }) => {
    const texts = levels?.map(asText);
    if (texts) return (row) => texts[values[row]];
    const exact = !(values instanceof Float32Array);
    return (row) =>
      Number.isNaN(values[row]) ? "" : exact ? values[row] : Number(values[row].toPrecision(7));
  });
  const lines = Array.from(rows, (row) => d3.csvFormatRow(cells.map((cell) => cell(row))));
  const header = d3.csvFormatRow(columns.map((column) => asText(column.name)));
  download(`${name}.csv`, `${[header].concat(lines).join("\n")}\n`, "text/csv");
}

async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // A page that is served without HTTPS has only the older way.
    const box = document.body.appendChild(
      element("textarea", { value: text, style: "position: fixed; top: 0" }),
    );
    box.select();
    const copied = document.execCommand("copy");
    box.remove();
    return copied;
  }
}

function svgText(svg) {
  for (const link of svg.querySelectorAll("a")) link.replaceWith(...link.childNodes);
  return new XMLSerializer().serializeToString(svg);
}

async function downloadPng(name, svg) {
  const SCALE = 3;
  const image = element("img", { src: `data:image/svg+xml,${encodeURIComponent(svgText(svg))}` });
  await image.decode();
  const canvas = element("canvas", { width: SCALE * image.width, height: SCALE * image.height });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  canvas.toBlob((png) => download(`${name}.png`, png, "image/png"));
}
