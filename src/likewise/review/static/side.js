// How it is going, and the latest decisions.
import { show } from "./actions.js";
import { button, byId, counted, make, percent, redraw } from "./dom.js";
import { state, watch } from "./store.js";

function progress({ expected, trend }) {
  if (!expected) return "Every label is saved as you go.";
  const moved = trend ? ` Your last ${trend.labels} labels ${trend.gain < 0 ? "lowered" : "raised"} that by ${Math.abs(100 * trend.gain).toFixed(1)} points.` : "";
  return `The model expects to get ${percent(expected)} of the other rows right.${moved}`;
}

watch(["review"], ({ review }) => {
  const { rows, right, interval, skipped } = review.audit;
  byId("count").textContent = review.labelled.toLocaleString();
  byId("total").textContent = `labelled, of ${counted(review.rows, "row")}`;
  byId("model").textContent = progress(review);
  byId("learning").style.visibility = review.refitting ? "visible" : "hidden";
  byId("measured").hidden = !review.views.includes("audit");
  byId("accuracy").textContent = rows ? percent(right / rows) : "";
  byId("interval").textContent = rows ? `likely ${percent(interval[0])} to ${percent(interval[1])}` : "";
  const without = skipped ? `, not counting ${skipped} skipped` : "";
  byId("audited").textContent = rows ? `From ${counted(rows, "random row")}${without}.` : "Audit some random rows to measure it.";
  byId("notices").replaceChildren(...review.notices.map((text) => make("p", { className: "card" }, text)));
});

watch(["review"], ({ review }) => {
  const entry = ({ key, label, text, skipped }) =>
    button(() => show(state.view, key), { title: "Change this label" }, make("b", { dir: "auto" }, skipped ? "skipped" : label || "none"), make("span", { className: "quiet", dir: "auto" }, text));
  byId("latest").hidden = !review.recent.length;
  redraw(byId("recent"), review.recent, () => review.recent.map(entry));
});
