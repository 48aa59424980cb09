// Making elements and words. Names reach the page only as text nodes, never as markup.
const byId = (id) => document.getElementById(id);

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const button = (text, onclick) => element("button", { type: "button", onclick }, text);
const definitions = (entries) =>
  entries.flatMap(([term, text]) => [element("dt", {}, term), element("dd", {}, text)]);
const whole = d3.format(",");
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

function shortNumber(value) {
  if (Number.isNaN(value)) return "";
  if (Number.isInteger(value) && Math.abs(value) < 1e15) return whole(value);
  return d3.format(Math.abs(value) < 0.001 ? ".1e" : Math.abs(value) < 1 ? ".3r" : ".4r")(value);
}
