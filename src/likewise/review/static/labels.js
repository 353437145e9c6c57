// Adding, renaming, merging and describing labels.
import { editLabel } from "./actions.js";
import { byId, make, redraw } from "./dom.js";
import { watch } from "./store.js";

// Filled when it is used, since there may be a thousand of these.
export function mergeSelect(name, names) {
  const into = make("select", { name: "into", ariaLabel: `Merge ${name} into` }, make("option", { value: "" }, "Merge into…"));
  const others = () => names().filter((other) => other !== name);
  const options = () => [into.firstChild, ...others().map((other) => make("option", { value: other }, other))];
  into.onfocus = into.onpointerdown = () => redraw(into, others(), options);
  return into;
}

function editor({ labels, closed }, name, description) {
  const named = make("input", { value: name, ariaLabel: `Name of ${name}`, dir: "auto", required: true, disabled: closed });
  const about = make("input", { value: description, ariaLabel: `Description of ${name}`, dir: "auto", placeholder: "What it means" });
  const into = Object.assign(mergeSelect(name, () => labels), { disabled: closed });
  const onsubmit = (event) => {
    event.preventDefault();
    const to = into.value || named.value.trim();
    editLabel({ name, ...(to === name ? {} : { to }), ...(about.value === description ? {} : { description: about.value }) });
  };
  return make("form", { className: "fields", onsubmit }, named, about, into, make("button", {}, "Save"));
}

watch(["view", "card", "review"], ({ view, card, review }) => {
  byId("labels").hidden = view !== "labels" || Boolean(card);
  byId("add").hidden = review.closed;
  byId("fixed").hidden = !review.closed;
  const editors = () => review.labels.map((name, i) => editor(review, name, review.descriptions[i]));
  if (view === "labels") redraw(byId("editors"), [review.labels, review.descriptions], editors);
});

byId("add").onsubmit = async (event) => {
  event.preventDefault();
  const { name, description } = Object.fromEntries(new FormData(event.target));
  if (await editLabel({ name, ...(description ? { description } : {}) })) byId("add").reset();
};
