import { call } from "./api.js";
import { Browser } from "./changes.js";
import { ask, duration, h, number, show, size } from "./dom.js";

const samples = 120;
const shownTables = 20;

export const toneOf = (state) => ({ streaming: "good", stopped: "bad", waiting: "bad", detached: "bad" })[state] ?? "wary";

export function trouble(tone, subject, text, cure, ...actions) {
  const cause = cure ? text.slice(0, -cure.length).replace(/; $/, "") : text;
  return h("div", { class: `trouble ${tone}` }, h("p", {}, h("b", {}, `${subject}: `), cause), cure && h("p", {}, h("b", {}, "What to do: "), cure), actions);
}

const facts = (pairs) => h("dl", {}, Object.entries(pairs).map(([name, value]) => value && h("div", {}, h("dt", {}, name), h("dd", {}, value))));

const behind = (part) => `${duration(part.lag_seconds)}, ${size(part.lag_bytes)}`;

function server(title, part, url, pairs) {
  const tone = toneOf(part.state) === "good" && part.shortfall ? "wary" : toneOf(part.state);
  return h("div", { class: `box ${tone}` },
    h("div", { class: "row" }, h("h3", {}, title), h("span", { class: "badge" }, part.state)), h("p", { class: "faint" }, url), facts(pairs));
}

function flow(p) {
  const arrow = () => h("span", { class: "arrow", "aria-hidden": true }, "→");
  return h("div", { class: "flow" },
    server("Source", p, p.source, {
      Position: p.source_position, Captured: p.captured_position, Behind: behind(p), Tables: number(p.tables), "Slot holds": p.slot_bytes && size(p.slot_bytes),
    }),
    arrow(),
    h("div", { class: "box" }, h("h3", {}, "Log"), h("progress", { value: p.log_bytes, max: p.log_limit || 1, "aria-label": "Use of the log" }),
      facts({ Size: `${size(p.log_bytes)} of ${size(p.log_limit)}`, "Full in": p.log_full_seconds !== null && duration(p.log_full_seconds) })),
    arrow(),
    h("div", { class: "targets" }, p.targets.map((t) => server(t.name, t, t.url, {
      "In step": t.in_step ? "yes" : `no: ${t.shortfall}`,
      Applied: t.applied_position, Behind: behind(t), "Dead letters": t.dead_letters && number(t.dead_letters),
      Verified: t.verified && `${t.verified.result} as of ${new Date(t.verified.time).toLocaleString()}`,
    }))));
}

function chart(title, values, format) {
  const top = Math.max(1, ...values);
  const points = values.map((value, i) => `${(i * samples) / Math.max(values.length - 1, 1)},${100 - (100 * value) / top}`);
  return h("figure", {},
    h("figcaption", {}, h("b", {}, format(values.at(-1) ?? 0)), ` ${title}; at most ${format(Math.max(0, ...values))} in the last ${values.length} s`),
    h("svg", { viewBox: `0 0 ${samples} 100`, preserveAspectRatio: "none", "aria-hidden": true }, h("polyline", { points: points.join(" ") })));
}

function copies(p) {
  const rows = p.copies.toSorted((a, b) => b.rows - a.rows).slice(0, shownTables).map((c) => h("tr", {},
    h("td", {}, c.table),
    h("td", {}, h("progress", { value: c.rows, max: Math.max(c.rows, c.estimated_rows, 1), "aria-label": c.table })),
    h("td", {}, `${number(c.rows)}${c.estimated_rows ? ` of about ${number(c.estimated_rows)}` : ""} rows`),
    h("td", {}, c.seconds_left !== null && `about ${duration(c.seconds_left)} left`)));
  return rows.length > 0 && h("div", {}, h("h3", {}, `Tables to copy: ${number(p.copies.length)}`), h("table", {}, rows));
}

const verifying = (v) => v && h("p", {}, h("progress", { value: v.tables_done, max: v.tables || 1, "aria-label": "Tables verified" }),
  ` Verifying ${v.table} in ${v.target}: ${v.step}, ${number(v.rows)} rows`);

// Pipeline draws one pipeline, and keeps its charts' history.
export class Pipeline {
  rates = [];
  lags = [];

  constructor(name) {
    this.path = `pipelines/${encodeURIComponent(name)}`;
    [this.head, this.troubles, this.body] = [h("div", { class: "row" }), h("div", {}), h("div", {})];
    this.outcome = h("p", { role: "status", class: "faint" });
    this.charts = h("div", { class: "charts" });
    this.browser = new Browser(this);
    this.element = h("section", { class: "pipeline", "aria-label": `Pipeline ${name}` }, this.head, this.troubles, this.body, this.charts, this.browser.elements);
  }

  // button runs a command, after a question if there is one.
  button(label, action, body, question) {
    const onclick = async () => {
      if (question && !(await ask(question, label))) return;
      this.outcome.textContent = await call(`${this.path}/${action}`, body).then((result) => result.notes?.join(" ") ?? `${label}: ${result.result ?? "done"}.`, (error) => error.message);
    };
    return h("button", { onclick }, label);
  }

  troublesOf(p) {
    const skip = (t) => t.refused && this.button("Skip this change", "skip", { target: t.name, position: t.refused.position },
      `Target ${t.name} will never get the ${t.refused.op} of ${t.refused.table} ${t.refused.key}.`);
    const copying = new Set(p.copies.map((c) => c.table));
    return [
      p.error && trouble("bad", "Source", p.error, p.cure),
      p.targets.map((t) => t.error && trouble("bad", `Target ${t.name}`, t.error, t.cure, skip(t))),
      p.targets.map((t) => t.verified?.result === "different" && trouble("bad", `Target ${t.name}`, `it differs from the source (${number(t.verified.differences)})`, "",
        this.button("Repair", "verify", { target: t.name, repair: true }))),
      p.targets.map((t) => t.verified?.result === "unknown" && trouble("wary", `Target ${t.name}`, `it couldn't be compared with the source: ${t.verified.error}`)),
      p.warnings.map((text) => trouble("wary", "Source", text)),
      ...p.targets.map((t) => [...t.warnings, ...t.suspended.filter((s) => !copying.has(s.table)).slice(0, shownTables).map((s) => `${s.table} is ${s.reason}`)]
        .map((text) => trouble("wary", `Target ${t.name}`, text))),
    ];
  }

  sample(p) {
    const now = { time: performance.now(), changes: p.changes };
    if (this.last) this.rates = [...this.rates, (Math.max(0, now.changes - this.last.changes) * 1000) / (now.time - this.last.time)].slice(-samples);
    this.lags = [...this.lags, Math.max(...p.targets.map((t) => t.lag_seconds))].slice(-samples);
    this.last = now;
  }

  draw(p) {
    this.sample(p);
    const paused = [p, ...p.targets].some((part) => part.state === "paused");
    if (this.head.childNodes.length === 0) this.head.append(h("h2", {}, p.name), this.outcome, (this.buttons = h("div", { class: "row" })));
    show(this.buttons, paused ? this.button("Resume", "resume", {}) : this.button("Pause", "pause", {}),
      this.button("Verify", "verify", {}),
      this.button("Resync", "resync", {}, `Every table of ${p.name} will be read again, and event targets get all rows again.`));
    show(this.troubles, this.troublesOf(p));
    this.troubles.hidden = this.troubles.childNodes.length === 0;
    show(this.body, flow(p), copies(p), verifying(p.verifying));
    show(this.charts, chart("changes a second", this.rates, number), chart("behind", this.lags, duration));
    this.browser.refresh(p.targets.some((t) => t.dead_letters > 0));
  }
}
