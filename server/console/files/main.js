import { call } from "./api.js";
import { duration, h, show } from "./dom.js";
import { Pipeline, toneOf, trouble } from "./pipeline.js";

const [verdict, nodes, login, troubles, list] = ["verdict", "nodes", "login", "troubles", "pipelines"].map((id) => document.getElementById(id));
const views = new Map();

function say(tone, text) {
  verdict.className = tone;
  if (verdict.textContent !== text) verdict.textContent = text;
}

function sumUp(status) {
  const parts = status.pipelines.flatMap((p) => [{ ...p, name: `Pipeline ${p.name}` }, ...p.targets.map((t) => ({ ...t, name: `Target ${t.name} of ${p.name}` }))]);
  const worst = ["bad", "wary"].map((tone) => parts.find((part) => toneOf(part.state) === tone)).find(Boolean);
  const lagging = parts.find((part) => part.shortfall);
  const differing = parts.find((part) => part.verified?.result === "different");
  const down = status.nodes.find((node) => !node.reachable);
  if (status.error) say("bad", "The cluster needs attention");
  else if (worst) say(toneOf(worst.state), `${worst.name} is ${worst.state}`);
  else if (differing) say("bad", `${differing.name} differs from the source`);
  else if (down) say("wary", `Node ${down.name} is unreachable`);
  else if (parts.length === 0) say("wary", "No pipelines yet: add one with rowrelay apply");
  else if (lagging) say("wary", `${lagging.name} is ${duration(lagging.lag_seconds)} behind: ${lagging.shortfall}`);
  else say("good", "All targets are in step");
}

function draw(status) {
  sumUp(status);
  show(nodes, status.nodes.map((node) => h("li", { class: `badge ${node.reachable ? "good" : "bad"}`, title: node.error ?? node.address },
    `${node.name}: ${node.reachable ? node.role : "unreachable"}`)));
  show(troubles, status.error && trouble("bad", "Cluster", status.error), status.warnings.map((text) => trouble("wary", "Cluster", text)));
  for (const [name, view] of views) {
    if (!status.pipelines.some((p) => p.name === name)) views.delete(name), view.element.remove();
  }
  for (const p of status.pipelines) {
    if (!views.has(p.name)) list.append(views.set(p.name, new Pipeline(p.name)).get(p.name).element);
    views.get(p.name).draw(p);
  }
}

async function refresh() {
  try {
    draw(await call("status"));
    login.hidden = true;
    list.hidden = false;
  } catch (error) {
    list.hidden = true; // what it shows may no longer be true
    if (error.status !== 401) return say("bad", `This node doesn't answer: ${error.message}`);
    say("wary", sessionStorage.getItem("token") ? "That token is wrong" : "Sign in");
    if (login.hidden) (login.hidden = false), login.elements.token.focus();
  }
}

// The node's link has the token in its fragment, which no server is sent. It must not stay in the address bar or the history.
function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  sessionStorage.setItem("token", token);
  history.replaceState(null, "", location.pathname);
}

takeToken();
addEventListener("hashchange", takeToken);

login.onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", login.elements.token.value.trim());
  refresh();
};

for (;;) {
  if (!document.hidden) await refresh();
  await new Promise((resolve) => setTimeout(resolve, 1000));
}
