// The search box offers genes, and changes nothing until one is chosen.
function setUpSearch(describe) {
  const OFFERED = 12;
  const [box, list] = [byId("search"), byId("matches")];
  const lowerNames = genes.map((name) => name.toLowerCase());
  let offered = [];
  let active = 0;

  // The fly's Dl and dl are two genes, so a name as typed comes before one in another case.
  function matches(text) {
    const lower = text.toLowerCase();
    const closeness = (gene) =>
      [
        genes[gene] === text,
        lowerNames[gene] === lower,
        lowerNames[gene].startsWith(lower),
        true,
      ].indexOf(true);
    const found = d3.range(genes.length).filter((gene) => lowerNames[gene].includes(lower));
    return d3.sort(
      found,
      closeness,
      (gene) => genes[gene].length,
      (gene) => genes[gene],
    );
  }

  function setOpen(open) {
    list.hidden = !open;
    box.ariaExpanded = String(open);
    if (!open) box.removeAttribute("aria-activedescendant");
  }

  function choose(gene) {
    setOpen(false);
    box.value = "";
    location.hash = addressOfGene(gene);
  }

  function highlight(place) {
    active = (place + offered.length) % offered.length;
    offered.forEach((_, at) => (list.children[at].ariaSelected = String(at === active)));
    box.setAttribute("aria-activedescendant", `match-${active}`);
    list.children[active].scrollIntoView({ block: "nearest" });
  }

  function offer() {
    const text = box.value.trim();
    const found = text ? matches(text) : [];
    offered = found.slice(0, OFFERED);
    list.replaceChildren(
      ...offered.map((gene, at) =>
        element(
          "li",
          { role: "option", id: `match-${at}`, onclick: () => choose(gene) },
          element("b", {}, genes[gene]),
          element("span", { className: "hint" }, describe(gene)),
        ),
      ),
    );
    const more = found.length - offered.length;
    const note = found.length
      ? `and ${whole(more)} more`
      : "No gene on this page matches. Genes without an edge are not on it.";
    if (more || !found.length)
      list.append(element("li", { className: "hint", role: "status" }, note));
    setOpen(Boolean(text));
    if (offered.length) highlight(0);
  }

  box.oninput = box.onfocus = offer;
  box.onblur = () => setOpen(false);
  list.onmousedown = (event) => event.preventDefault(); // Or the box would lose focus before the click.
  box.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Escape") setOpen(false);
    if (list.hidden || !offered.length || !(step || event.key === "Enter")) return;
    event.preventDefault();
    if (step) highlight(active + step);
    else choose(offered[active]);
  };
}
