// Adding, renaming, merging and describing labels.
import { editLabel } from "./actions.js";
import { byId, make, redraw } from "./dom.js";
import { mergeSelect } from "./merging.js";
import { state, watch } from "./store.js";

let forms = new Map(); // by the saved name and description, so that what was typed outlasts a change to another label

function editor({ closed }, name, description) {
  const named = make("input", { defaultValue: name, ariaLabel: `Name of ${name}`, dir: "auto", required: true, disabled: closed });
  const about = make("input", { defaultValue: description, ariaLabel: `Description of ${name}`, dir: "auto", placeholder: "What it means" });
  const into = Object.assign(mergeSelect(name, () => state.review.labels), { disabled: closed });
  const onsubmit = (event) => {
    event.preventDefault();
    const to = into.value || named.value.trim();
    editLabel({ name, ...(to === name ? {} : { to }), ...(about.value === description ? {} : { description: about.value }) });
  };
  return make("form", { className: "fields", onsubmit }, named, about, into, make("button", {}, "Save"));
}

function editors(review) {
  const saved = review.labels.map((name, i) => [name, review.descriptions[i]]);
  const keys = saved.map((one) => JSON.stringify(one));
  forms = new Map(keys.map((key, i) => [key, forms.get(key) ?? editor(review, ...saved[i])]));
  for (const form of forms.values()) form.elements.into.follow();
  return [...forms.values()];
}

watch(["view", "card", "review"], ({ view, card, review }) => {
  byId("labels").hidden = view !== "labels" || Boolean(card);
  byId("add").hidden = review.closed;
  byId("fixed").hidden = !review.closed;
  if (view === "labels") redraw(byId("editors"), [review.labels, review.descriptions], () => editors(review));
});

byId("add").onsubmit = async (event) => {
  event.preventDefault();
  const { name, description } = Object.fromEntries(new FormData(event.target));
  if (await editLabel({ name, ...(description ? { description } : {}) })) byId("add").reset();
};
