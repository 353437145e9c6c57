// How it is going, and the latest decisions.
import { show } from "./actions.js";
import { button, byId, make, percent, quiet } from "./dom.js";
import { state, watch } from "./store.js";

function progress({ expected, trend }) {
  if (!expected) return "Every label is saved as you go.";
  const moved = trend ? ` Your last ${trend.labels} labels ${trend.gain < 0 ? "lowered" : "raised"} that by ${Math.abs(100 * trend.gain).toFixed(1)} points.` : "";
  return `The model expects to get ${percent(expected)} of the other rows right.${moved}`;
}

watch(["review"], ({ review }) => {
  const { rows, right, interval, skipped } = review.audit;
  byId("count").textContent = review.labelled.toLocaleString();
  byId("total").textContent = `labelled, of ${review.rows.toLocaleString()} rows`;
  byId("model").textContent = progress(review);
  byId("learning").style.visibility = review.refitting ? "visible" : "hidden";
  byId("accuracy").textContent = rows ? percent(right / rows) : "";
  byId("interval").textContent = rows ? `95% interval ${percent(interval[0])} to ${percent(interval[1])}` : "";
  const without = skipped ? `, not counting ${skipped} skipped` : "";
  byId("audited").textContent = rows ? `From ${rows} random rows${without}.` : "Audit some random rows to measure it.";
  byId("notices").replaceChildren(...review.notices.map((text) => make("p", { className: "card" }, text)));
});

let drawn = "";
watch(["review"], ({ review }) => {
  if (drawn === JSON.stringify(review.recent)) return; // or a refit would take the focus away
  drawn = JSON.stringify(review.recent);
  const entry = ({ key, label, text }) =>
    button(() => show(state.view, key), { title: "Change this label" }, make("b", { dir: "auto" }, label || "skipped"), quiet(make("bdi", {}, text)));
  byId("recent").replaceChildren(...review.recent.map(entry));
});
