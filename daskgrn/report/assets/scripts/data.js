// The embedded tables. A gene is its place in `genes`, and a row its place in a table's columns.
const data = JSON.parse(byId("data").textContent);
const { genes } = data;
const geneNumbers = new Map(genes.map((name, gene) => [name, gene]));
const ARRAYS = {
  Uint16: Uint16Array,
  Uint32: Uint32Array,
  Float32: Float32Array,
  Float64: Float64Array,
};

function unpacked({ type, bytes }) {
  const text = atob(bytes);
  const raw = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) raw[at] = text.charCodeAt(at);
  return new ARRAYS[type](raw.buffer);
}

// Pairs of genes, in parts (groups or comparisons) that lie together with their best rows first.
class Pairs {
  constructor(table, labels) {
    Object.assign(this, table);
    for (const name of ["regulator", "target", "part"]) this[name] = unpacked(table[name]);
    this.length = this.part.length;
    this.starts = d3
      .range(Math.max(1, labels.length) + 1)
      .map((part) => d3.bisectLeft(this.part, part));
    this.columns = table.columns.map((column) => ({ ...column, values: unpacked(column.values) }));
    const gene = (name, heading) => ({
      name,
      heading,
      values: this[name],
      levels: genes,
      isGene: true,
    });
    this.ends = [gene("regulator", "Regulator"), gene("target", "Target")];
  }

  column(name) {
    return this.columns.find((column) => column.name === name);
  }

  // The rows that pass the test, of one part or else of all.
  where(part, test) {
    const [start, stop] = part === undefined ? [0, this.length] : this.starts.slice(part, part + 2);
    const rows = [];
    for (let row = start; row < stop; row++) if (test(row)) rows.push(row);
    return rows;
  }

  touches(row, gene) {
    return this.regulator[row] === gene || this.target[row] === gene;
  }

  // A column of the gene's partners in these rows.
  partners(rows, gene, heading) {
    const values = new Uint32Array(this.length);
    for (const row of rows) values[row] = this.partner(row, gene);
    return { ...this.ends[1], name: "partner", heading, values };
  }

  partner(row, gene) {
    return this.regulator[row] === gene ? this.target[row] : this.regulator[row];
  }
}

const edges = data.edges && new Pairs(data.edges, data.edges.groups);
const changes = data.changes && new Pairs(data.changes, data.changes.comparisons);

// A function of one argument that computes each result once.
function remembered(compute) {
  const results = new Map();
  return (key) => (results.has(key) ? results : results.set(key, compute(key))).get(key);
}
