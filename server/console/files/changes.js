import { call } from "./api.js";
import { h, show } from "./dom.js";

function cell(row, column) {
  if (!row || !Object.hasOwn(row, column)) return h("td", { class: "faint" }, row && "not sent");
  return row[column] === null ? h("td", { class: "faint" }, "NULL") : h("td", {}, row[column]);
}

function change(c, note, ...more) {
  const differs = (column) => [c.before, c.after].every((row) => row && Object.hasOwn(row, column)) && c.before[column] !== c.after[column];
  return h("details", { class: "change", "data-key": `${c.position} ${c.target}` },
    h("summary", {}, h("span", { class: "faint" }, new Date(c.time).toLocaleTimeString()), " ", h("b", {}, c.op), ` ${c.table} ${c.key}`, note),
    h("div", {}, h("table", {}, h("tr", {}, ["Column", "Before", "After"].map((title) => h("th", { scope: "col" }, title))),
      (c.columns ?? []).map((column) => h("tr", { class: differs(column) ? "differs" : "" }, h("th", { scope: "row" }, column), cell(c.before, column), cell(c.after, column)))), more));
}

// Browser lists a pipeline's recent changes and dead letters, while they are open.
export class Browser {
  constructor(pipeline) {
    this.pipeline = pipeline;
    const reload = () => this.loadChanges();
    this.table = h("input", { type: "search", placeholder: "order*", oninput: reload });
    this.op = h("select", { onchange: reload }, h("option", { value: "" }, "any"), ["insert", "update", "delete", "truncate", "copy"].map((op) => h("option", {}, op)));
    [this.changes, this.letters] = [h("div", {}), h("div", {})];
    this.changesPanel = h("details", { ontoggle: reload }, h("summary", {}, "Recent changes"),
      h("div", { class: "row" }, h("label", {}, "Table ", this.table), h("label", {}, "Operation ", this.op), h("span", { class: "faint" }, "The list stands still while a change is open.")), this.changes);
    this.lettersPanel = h("details", { hidden: "" }, h("summary", {}, "Dead letters"), this.letters);
    this.elements = [this.lettersPanel, this.changesPanel];
  }

  refresh(hasLetters) {
    this.lettersPanel.hidden = !hasLetters;
    if (hasLetters && this.lettersPanel.open) this.load(this.letters, "dead-letters", (page) => page.dead_letters.map((l) => this.letter(l)));
    if (!this.changes.matches(":focus-within, :has([open])")) this.loadChanges();
  }

  loadChanges() {
    const query = new URLSearchParams(Object.entries({ limit: 25, table: this.table.value.trim(), op: this.op.value }).filter(([, value]) => value));
    if (this.changesPanel.open) this.load(this.changes, `changes?${query}`, (page) => page.changes.toReversed().map((c) => change(c)));
  }

  letter(l) {
    const chosen = { target: l.target, positions: [l.position] };
    return change(l, ` for ${l.target}${l.superseded ? ", superseded by a later change" : ""}`, h("p", {}, l.error), h("div", { class: "row" },
      !l.superseded && this.pipeline.button("Retry", "dead-letters/retry", chosen),
      this.pipeline.button("Discard", "dead-letters/discard", chosen, `Target ${l.target} will never get the ${l.op} of ${l.table} ${l.key}.`)));
  }

  async load(list, path, draw) {
    const asked = (list.asked = Symbol());
    const items = await call(`${this.pipeline.path}/${path}`).then(draw, (error) => [h("p", {}, error.message)]);
    if (list.asked === asked) show(list, items.length > 0 ? items : h("p", { class: "faint" }, "None."));
  }
}
