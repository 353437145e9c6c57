// The case against a label that the table gives a row, and the two ways to answer it.
import { decide } from "./actions.js";
import { button, byId, make, percent, quiet } from "./dom.js";
import { state, watch } from "./store.js";

export const keep = () => decide(state.card.doubt.given.label);
export const change = () => decide(state.card.doubt.suggested.label);

const verdict = (action, id, words, { name }, key) =>
  button(action, { id }, make("span", {}, quiet(words), make("b", { dir: "auto" }, name || "none")), make("kbd", {}, key));

const neighbour = ({ text, label }) => make("li", {}, make("span", { dir: "auto" }, text), make("b", { dir: "auto" }, label || "none"));

watch(["card"], ({ card }) => {
  byId("doubt").hidden = !card?.doubt;
  if (!card?.doubt) return;
  const { given, suggested, chance, similar, remarks } = card.doubt;
  byId("verdicts").replaceChildren(
    verdict(keep, "keep", "Keep it as", given, "←"),
    verdict(change, "change", "Change it to", suggested, "→"),
  );
  const odds = chance > 0.99 ? "over 99%" : chance < 0.01 ? "under 1%" : percent(chance);
  byId("why").textContent = [...remarks, `The chance that the table's label is wrong is ${odds}. The most similar rows have these labels:`].join(" ");
  byId("similar").replaceChildren(...similar.map(neighbour));
});
