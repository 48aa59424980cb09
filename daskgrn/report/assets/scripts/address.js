// The view lives in the address, so that Back, Forward and bookmarks work.
const DEFAULTS = { partners: "30" };
// These stay when another gene is chosen. Filters, sorting and pages start afresh.
const LASTING = ["group", "comparison", "partners", "among", "weak"];

const address = () => new URLSearchParams(location.hash.slice(1));
const setting = (name) => address().get(name) ?? DEFAULTS[name] ?? "";

function addressWith(settings, from = address()) {
  for (const [name, value] of Object.entries(settings)) {
    if (value === "" || value === DEFAULTS[name]) from.delete(name);
    else from.set(name, value);
  }
  return `#${from}`;
}

function addressOfGene(gene) {
  const lasting = [...address()].filter(([name]) => LASTING.includes(name));
  return `#${new URLSearchParams([["gene", genes[gene]], ...lasting])}`;
}

const FIRST_PAGES = { "edges-page": "", "changed-page": "" };

// Without a step in the history, and without drawing anew.
function noteInAddress(settings) {
  const noted = addressWith(settings);
  if (noted !== (location.hash || "#")) history.replaceState(null, "", noted);
}

const geneLink = (gene) =>
  element("a", { href: addressOfGene(gene), className: "gene", title: genes[gene] }, genes[gene]);

function showTabs(container, name, current, tabs) {
  container.replaceChildren(
    ...tabs.map(([value, label]) => {
      const href = addressWith({ [name]: value, ...FIRST_PAGES });
      return element(
        "a",
        { href, ariaCurrent: String(value === current), id: `${name}-${value}` },
        label,
      );
    }),
  );
}

// Each control with a name shows and sets the setting of that name.
function bindControls(show) {
  for (const control of document.querySelectorAll("input[name], select[name]")) {
    control.oninput = () => {
      const value = control.type === "checkbox" ? (control.checked ? "yes" : "") : control.value;
      const settings = { [control.name]: value, ...FIRST_PAGES };
      if (control.name === "group") settings.comparison = "";
      if (control.tagName === "SELECT" || control.type === "checkbox") {
        location.hash = addressWith(settings);
      } else {
        noteInAddress(settings); // Back should not undo each letter.
        show();
      }
    };
  }
}

function showControls() {
  for (const control of document.querySelectorAll("input[name], select[name]")) {
    const value = setting(control.name);
    if (control.type === "checkbox") control.checked = Boolean(value);
    else if (control.value !== value) control.value = value;
  }
}
