// h makes an element. Strings become text, never markup.
export function h(tag, attributes, ...children) {
  const element = ["svg", "polyline"].includes(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element[name] = value;
    else element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(2).filter((child) => child);

// show gives a parent new children. It keeps the elements that stay, and so the focus and any selection.
export function show(parent, ...children) {
  const wanted = present(children);
  wanted.forEach((fresh, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.append(fresh);
    else if (old.nodeName !== fresh.nodeName || old.dataset?.key !== fresh.dataset?.key) old.replaceWith(fresh);
    else if (old.nodeType === Node.TEXT_NODE) old.data === fresh.data || (old.data = fresh.data);
    else update(old, fresh);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function update(old, fresh) {
  for (const name of old.getAttributeNames()) if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  old.onclick = fresh.onclick;
  show(old, [...fresh.childNodes]);
}

export const number = (n) => Math.round(n).toLocaleString("en");

export function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(bytes || 1) / 10));
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function duration(seconds) {
  if (seconds < 120) return `${seconds.toFixed(1)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

// ask resolves to whether the user agrees.
export function ask(question, verb) {
  const [dialog, yes, no] = ["ask", "yes", "no"].map((id) => document.getElementById(id));
  document.getElementById("question").textContent = question;
  yes.textContent = verb;
  dialog.showModal();
  return new Promise((resolve) => {
    yes.onclick = () => (resolve(true), dialog.close());
    no.onclick = () => dialog.close();
    dialog.onclose = () => resolve(false);
  });
}
