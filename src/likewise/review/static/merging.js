// The choice of what to merge into. It follows its target through renamings and merges, and back on undo.
import { make, redraw } from "./dom.js";

const successors = new Map(); // what a label or proposal became, if anything. Read only once its name is gone.

export const noteSuccessor = ({ name, to }) => successors.set(name, to);

function nameNow(name, names, seen = []) {
  if (!name || seen.includes(name)) return "";
  return names.find((one) => one === name) ?? names.find((one) => one.toLowerCase() === name.toLowerCase()) ?? nameNow(successors.get(name), names, [...seen, name]);
}

// Filled when it is used, since there may be a thousand of these. Call its `follow` whenever the names change.
export function mergeSelect(name, names, changed = () => {}) {
  const into = make("select", { name: "into", ariaLabel: `Merge ${name} into` }, make("option", { value: "" }, "Merge into…"));
  const others = () => names().filter((other) => other !== name);
  const options = () => [into.firstChild, ...others().map((other) => make("option", { value: other }, other))];
  let chosen = "";
  function fill() {
    redraw(into, others(), options);
    into.value = nameNow(chosen, others());
    changed(into.value);
  }
  into.onfocus = into.onpointerdown = fill;
  into.onchange = () => {
    chosen = into.value;
    changed(chosen);
  };
  return Object.assign(into, { follow: () => chosen && fill() });
}
