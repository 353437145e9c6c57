// Adding, renaming, merging and describing labels.
import { editLabel } from "./actions.js";
import { byId, make } from "./dom.js";
import { watch } from "./store.js";

let drawn = "";

function editor({ labels, closed }, name, description) {
  const named = make("input", { value: name, ariaLabel: `Name of ${name}`, dir: "auto", required: true, disabled: closed });
  const about = make("input", { value: description, ariaLabel: `Description of ${name}`, dir: "auto", placeholder: "What it means" });
  const into = make("select", { ariaLabel: `Merge ${name} into`, disabled: closed }, make("option", { value: "" }, "Merge into…"));
  // Filled when it is first used, since there may be a thousand of these.
  into.onfocus = into.onpointerdown = () =>
    into.length > 1 || into.append(...labels.filter((other) => other !== name).map((other) => make("option", { value: other }, other)));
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
  const listed = JSON.stringify([review.labels, review.descriptions]);
  if (view !== "labels" || drawn === listed) return;
  drawn = listed;
  const focused = [...byId("editors").children].findIndex((form) => form.contains(document.activeElement));
  byId("editors").replaceChildren(...review.labels.map((name, i) => editor(review, name, review.descriptions[i])));
  byId("editors").children[Math.min(focused, review.labels.length - 1)]?.lastChild.focus();
});

byId("add").onsubmit = async (event) => {
  event.preventDefault();
  const { name, description } = Object.fromEntries(new FormData(event.target));
  if (await editLabel({ name, ...(description ? { description } : {}) })) byId("add").reset();
};
