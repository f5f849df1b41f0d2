const EVERY_MS = 2000, PATIENCE_MS = 10000;

// The page is changed in place, and never replaced: a node that stays keeps its focus, its
// selection and its scroll position, and the browser holds the view still when things above it grow.
function patch(node, fresh) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.data !== fresh.data) node.data = fresh.data;
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name); else node.setAttribute(name, value);
  }
  const wanted = new Set([...fresh.children].map((child) => child.id)), named = new Map();
  for (const child of [...node.children].filter((child) => child.id)) {
    if (wanted.has(child.id)) named.set(child.id, child); else child.remove();
  }
  let next = node.firstChild;
  const dropNext = () => { const gone = next; next = next.nextSibling; gone.remove(); };
  for (const child of [...fresh.childNodes]) {
    const isAlike = next && !child.id && !next.id && next.nodeName === child.nodeName;
    const kept = isAlike ? next : named.get(child.id);
    while (kept && next !== kept && !next.id) dropNext();
    if (kept && kept === next) next = next.nextSibling; else node.insertBefore(kept ?? child, next);
    if (kept) patch(kept, child);
  }
  while (next) dropNext();
}

async function refresh() {
  const isPaused = () => document.getElementById("paused").checked;
  try {
    if (document.hidden || isPaused()) return;
    const options = {cache: "no-store", signal: AbortSignal.timeout(PATIENCE_MS)};
    const reply = await fetch(location.origin + location.pathname, options);
    if (!reply.ok) throw new Error(reply.statusText);
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    if (isPaused()) return;
    const focused = document.activeElement;
    patch(document.querySelector("main"), page.querySelector("main"));
    if (focused !== document.activeElement) focused.focus({preventScroll: true});
  } catch {
    document.getElementById("lost").hidden = false;
  } finally {
    setTimeout(refresh, EVERY_MS);
  }
}
setTimeout(refresh, EVERY_MS);
