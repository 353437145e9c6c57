// The page's frame, and its start.
import { poll, save, show, skip, undo, write } from "./actions.js";
import "./card.js";
import { byId, once } from "./dom.js";
import "./keys.js";
import "./labels.js";
import "./proposals.js";
import "./rows.js";
import "./side.js";
import { state, watch } from "./store.js";

const VIEWS = ["label", "group", "audit", "check", "rows", "labels"];

watch(["view", "review", "past"], ({ view, review, past }) => {
  byId("title").textContent = `${review.column} in ${review.title}`;
  for (const one of VIEWS) Object.assign(byId(`mode-${one}`), { ariaPressed: one === view, hidden: !review.views.includes(one) });
  byId("undo").disabled = !review.undo && !past.length;
});

watch(["message", "error", "busy"], ({ message, error, busy }) => {
  Object.assign(byId("message"), { textContent: error || message, hidden: !error && !message, className: error ? "error" : "" });
  document.body.ariaBusy = busy;
});

watch(["card", "draft", "out"], ({ card }) => card && !document.activeElement.closest("#shown") && byId("search").focus({ preventScroll: true }));

for (const view of VIEWS) byId(`mode-${view}`).onclick = once(() => show(view));
for (const [id, action] of Object.entries({ skip, undo, write, confirm: save })) byId(id).onclick = once(() => action());
addEventListener("hashchange", () => location.reload()); // a restart on the same port changes only the token
setInterval(poll, 500);
show(state.view);
