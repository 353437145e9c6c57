// Marks entities in one text. Places count code points, as the server's do.
import { make } from "./dom.js";

export class Marker {
  constructor(row, labels) {
    this.characters = Array.from(row.texts[0]);
    this.words = row.words;
    this.spans = row.spans.map(([start, end, type]) => ({ start, end, type: labels[type] }));
    this.anchor = this.cursor = 0;
    this.labels = [...labels];
    this.element = make("p", { className: "marking", dir: "auto" });
    this.element.onmousedown = (event) => this.point(event, event.shiftKey);
    this.element.onmouseover = (event) => event.buttons && this.point(event, true);
    this.draw();
  }

  point(event, extend) {
    event.preventDefault();
    if (event.target.dataset.word) this.select(Number(event.target.dataset.word), extend);
  }

  select(word, extend) {
    this.cursor = Math.max(0, Math.min(this.words.length - 1, word));
    if (!extend) this.anchor = this.cursor;
    const [first, last] = this.range();
    this.element.querySelectorAll(".word").forEach((one, i) => one.classList.toggle("selected", first <= i && i <= last));
  }

  range() {
    return [Math.min(this.anchor, this.cursor), Math.max(this.anchor, this.cursor)];
  }

  // With no type, the marks under the selection are removed.
  mark(type) {
    const [first, last] = this.range();
    const [start, end] = [this.words[first][0], this.words[last][1]];
    this.spans = this.spans.filter((span) => span.end <= start || end <= span.start);
    if (type) this.spans.push({ start, end, type });
    if (type && !this.labels.includes(type)) this.labels.push(type);
    this.anchor = this.cursor = last;
    this.draw();
  }

  draw() {
    this.element.replaceChildren();
    let [at, parent] = [0, this.element];
    this.words.forEach(([start, end], i) => {
      parent.append(this.characters.slice(at, start).join(""));
      const opening = this.spans.find((span) => span.start === start);
      if (opening) {
        parent = this.element.appendChild(make("mark"));
        parent.dataset.type = opening.type;
        parent.style.setProperty("--hue", 215 + 137 * this.labels.indexOf(opening.type));
      }
      parent.appendChild(make("span", { className: "word" }, this.characters.slice(start, end).join(""))).dataset.word = i;
      if (this.spans.some((span) => span.end === end)) parent = this.element;
      at = end;
    });
    this.select(this.cursor, true);
  }
}
