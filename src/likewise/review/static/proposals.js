// The labels that are proposed while a table has none. Each is accepted, renamed, merged or dropped.
import { settle, show } from "./actions.js";
import { button, byId, make, once, percent, quiet, redraw } from "./dom.js";
import { mergeSelect } from "./merging.js";
import { state, watch } from "./store.js";

const FIRST_SHOWN = 3;
const forms = new Map(); // by the proposal's name, so that what was typed outlasts a redraw

const names = () => [...state.review.labels, ...state.review.proposals.map(({ name }) => name)];

const mergedInto = (name) => forms.get(name).elements.into.value;

function verdict(name) {
  const { to, description } = forms.get(name).elements;
  return { name, to: mergedInto(name) || to.value.trim() || name, description: description.value };
}

const list = (texts) => make("ul", {}, ...texts.map((text) => make("li", { dir: "auto" }, text)));

function editor({ name, description }) {
  const accept = make("button", { ariaLabel: `Accept ${name}`, onclick: (event) => event.detail < 2 }, "Accept");
  const into = mergeSelect(name, names, (target) => (accept.textContent = target ? "Merge" : "Accept"));
  const fields = [
    make("input", { name: "to", defaultValue: name, ariaLabel: `Name for ${name}`, dir: "auto", required: true }),
    into,
    accept,
    button(() => settle([{ name }]), { ariaLabel: `Drop ${name}` }, "Drop"),
    make("input", { name: "description", defaultValue: description, ariaLabel: `Description for ${name}`, dir: "auto", placeholder: "What it means" }),
  ];
  const onsubmit = (event) => {
    event.preventDefault();
    settle([verdict(name)]);
  };
  return make("form", { className: "proposal", onsubmit }, make("div", { className: "fields" }, ...fields), make("div"));
}

function form(proposal) {
  const { name, typical, share } = proposal;
  if (!forms.has(name)) forms.set(name, editor(proposal));
  const rest = typical.slice(FIRST_SHOWN);
  const more = rest.length ? [make("details", {}, make("summary", { className: "quiet" }, `${rest.length} more`), list(rest))] : [];
  const size = share < 0.005 ? "Under 1%" : `About ${percent(share)}`;
  forms.get(name).lastChild.replaceChildren(quiet(`${size} of the rows, such as:`), list(typical.slice(0, FIRST_SHOWN)), ...more);
  return forms.get(name);
}

// A proposal is settled after those that join it, so that it takes their rows along under any new name.
async function acceptAll() {
  const pending = state.review.proposals.map(({ name }) => name);
  const depth = (name, seen = []) => (pending.includes(name) && !seen.includes(name) ? depth(mergedInto(name), [...seen, name]) : seen.length);
  if (await settle(pending.toSorted((a, b) => depth(b) - depth(a)).map(verdict))) show("label");
}

async function dropAll() {
  if (await settle(state.review.proposals.map(({ name }) => ({ name })))) show("label");
}

watch(["view", "card", "review"], ({ view, card, review: { proposals } }) => {
  byId("proposed").hidden = view !== "labels" || Boolean(card) || !proposals.length;
  byId("proposed-count").textContent = proposals.length;
  if (view !== "labels") return;
  redraw(byId("proposals"), proposals, () => proposals.map(form));
  for (const { name } of proposals) forms.get(name).elements.into.follow();
});

byId("accept-all").onclick = once(acceptAll);
byId("drop-all").onclick = once(dropAll);
