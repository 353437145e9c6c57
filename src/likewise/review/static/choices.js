// The labels to choose from, and the box that searches them.
import { decide, tick } from "./actions.js";
import { byId, make, once, percent, quiet } from "./dom.js";
import { mark } from "./marker.js";
import { isGroup, state, update, watch } from "./store.js";

const plain = (text) => text.normalize("NFKC").toLowerCase().replace(/\s+/g, " ").trim();

// A bare digit is a shortcut only where it cannot be the start of a label.
export const digitsChoose = ({ review }) => review.closed && !review.labels.some((name) => /^\d/.test(name));
export const shortcut = (place, bare) => (place < 9 ? `${bare ? "" : "Alt+"}${place + 1}` : "");

// What was typed comes first, so that Enter saves exactly that.
export function choices({ card, review, query, draft }) {
  if (!card) return [];
  const likely = new Map(card.likely.map(([label, share]) => [card.labels[label], share]));
  const drafted = card.widget === "one" ? [] : draft.map((one) => one.type ?? one);
  const about = (name) => review.descriptions[review.labels.indexOf(name)] ?? "";
  const all = [...new Set([...card.labels, ...drafted])].map((name) => ({ name, share: likely.get(name), about: about(name) }));
  if (card.widget !== "spans") all.sort((a, b) => (b.share ?? -1) - (a.share ?? -1) || a.name.localeCompare(b.name, [], { numeric: true }));
  const atIssue = card.mode === "check" ? [card.rows[0].mine, card.doubt?.suggested.label].flat() : [];
  all.sort((a, b) => atIssue.includes(b.name) - atIssue.includes(a.name));
  const typed = plain(query);
  if (!typed) return all;
  const rank = ({ name }) => (plain(name) === typed ? 0 : plain(name).startsWith(typed) ? 1 : 2);
  const found = all.filter(({ name, about }) => typed.split(" ").every((word) => plain(`${name} ${about}`).includes(word)));
  found.sort((a, b) => rank(a) - rank(b));
  return review.closed || (found[0] && rank(found[0]) === 0) ? found : [{ name: query.trim(), about: "new label" }, ...found];
}

// Without a suggestion there is no first choice, so that Enter cannot choose by accident.
export function currentChoice(now) {
  const { card, current, query } = now;
  if (current !== null) return current;
  if (query.trim()) return 0;
  if (card?.widget !== "one") return -1;
  const mine = card.undone ?? card.rows[0].mine;
  return mine ? choices(now).findIndex(({ name }) => name === mine) : card.likely.length ? 0 : -1;
}

export const choose = (name) => ({ one: decide, several: tick, spans: mark })[state.card.widget](name);

function element(now, { name, about, share }, i) {
  const bar = share === undefined ? [] : [make("progress", { value: share }), make("span", { className: "share" }, percent(share))];
  const key = now.query || (isGroup(now) && !digitsChoose(now)) ? "" : shortcut(i, digitsChoose(now));
  const ticked = now.card.widget === "several" ? { ariaChecked: now.draft.includes(name) } : {};
  const parts = [make("kbd", {}, key), make("bdi", { className: "name" }, name), quiet(make("bdi", {}, about)), ...bar];
  return make("li", { id: `choice-${i}`, role: "option", onclick: once(() => choose(name)), ...ticked }, ...parts);
}

function placeholder({ closed, labels }) {
  if (closed) return "Search the labels";
  return labels.length ? "Search the labels, or type a new one" : "Type a label for this row";
}

watch(["card", "draft", "query"], (now) => {
  if (byId("search").value !== now.query) byId("search").value = now.query;
  byId("search").placeholder = placeholder(now.review);
  byId("choices").replaceChildren(...choices(now).map((one, i) => element(now, one, i)));
});

watch(["card", "draft", "query", "current"], (now) => {
  const [list, place] = [byId("choices"), currentChoice(now)];
  for (const [i, one] of [...list.children].entries()) one.ariaSelected = i === place;
  byId("search").setAttribute("aria-activedescendant", list.children[place]?.id ?? "");
  list.scrollTop = Math.max(0, (list.children[place]?.offsetTop ?? 0) - list.clientHeight / 2);
});

byId("search").oninput = (event) => update({ query: event.target.value, current: null });
