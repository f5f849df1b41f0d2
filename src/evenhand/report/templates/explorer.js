// The explorer. report/explorer.py packs its data. Outputs only ever become text nodes.
const CASE = "#case", FIRST_PAGE = 5, PAGE = 20, PICTURES = 24;
const CONTEXT = 110, MOST_CELLS = 4e6, LEAST_ALIKE = 0.3;
const CONTROL = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
const root = document.getElementById("explorer");
const control = (name) => root.querySelector(`[name=${name}]`);
const status = root.querySelector("[role=status]"), cards = root.querySelector(".cards");
const count = (n) => n.toLocaleString("en");

function make(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  const safe = (text) => text.replaceAll("\r\n", "\n").replace(CONTROL, "\ufffd");
  node.append(...children.map((each) => (typeof each === "string" ? safe(each) : each)));
  return node;
}

const option = (value, text) => Object.assign(make("option", "", text), { value });

function unpacked(packed) {
  const text = atob(packed), bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

class Outputs {
  static async of(script) {
    const [index, ...chunks] = JSON.parse(script.textContent);
    return Object.assign(new Outputs(), await unpacked(index), { chunks, way: script.dataset.way, opened: [] });
  }

  get length() { return this.tags[CASE].length; }
  tag(name, row) { return this.values[name][this.tags[name][row]]; }
  chunk(at) { return (this.opened[at] ??= unpacked(this.chunks[at])); }

  async texts(row) {
    const at = this.ends.findIndex((end) => row < end);
    return at < 0 ? null : (await this.chunk(at))[row - (this.ends[at - 1] ?? 0)];
  }

  who(row) {
    const names = Object.keys(this.tags).filter((name) => name[0] !== "#" && this.tag(name, row));
    return names.map((name) => `${name}: ${this.tag(name, row)}`).join(", ");
  }

  matcher(filter) {
    const tests = Object.entries(filter).map(([name, codes]) => [this.tags[name], new Set(codes)]);
    return (row) => tests.every(([column, codes]) => codes.has(column[row]));
  }

  async search(words) {
    const found = new Uint8Array(this.length), has = (text) => text.toLowerCase().includes(words);
    const read = this.parts.flatMap(([, form], at) => (form === "picture" ? [] : [at]));
    let row = 0;
    for (const at of this.ends.keys()) {
      for (const texts of await this.chunk(at)) found[row++] = read.some((part) => has(texts[part]));
    }
    for (const [name, values] of Object.entries(this.values)) {
      const hits = values.map((value) => (name === CASE || name[0] !== "#") && has(value));
      this.tags[name].forEach((code, row) => (found[row] |= hits[code]));
    }
    return found;
  }

  // An item is one row, or a pair. Its size is how far it goes the way of the finding.
  items(view) {
    const [values, decisions] = this.measures[view.measure] ?? [];
    const rows = [...Array(this.length).keys()].filter(this.matcher(view.where));
    const isFirst = this.matcher(view.first), turned = (gap) => (view.sign ? view.sign * gap : Math.abs(gap));
    if (!view.second) {
      return rows.map((row) => ({ rows: [row], rank: +isFirst(row), size: turned(values?.[row] ?? 0) }));
    }
    const known = rows.filter((row) => !values || values[row] !== null);
    const pairs = this.pairs(view, known.filter(isFirst), known.filter(this.matcher(view.second)));
    return pairs.map(([one, other, areTwins]) => {
      const gap = values ? values[one] - values[other] : null;
      const flips = areTwins && !!decisions && decisions[one] !== decisions[other];
      const size = turned(gap ?? 0), rank = 2 * (size > 0) + (size > 0) * (2 * areTwins + flips) + areTwins / 2;
      return { rows: [one, other], gap, flips, areTwins, size, rank };
    });
  }

  // Repeats are paired in order. Whoever has no twin is set beside someone from the same case.
  pairs(view, firsts, seconds) {
    const names = Object.keys(this.tags), compared = names.filter((name) => name in view.first);
    const rest = names.filter((name) => !(name in view.first));
    const key = (row, tags) => tags.map((name) => this.tags[name][row]).join();
    const slots = (rows) => {
      const seen = new Map();
      return rows.map((row) => {
        const alike = key(row, rest), own = `${alike}/${key(row, compared)}`, turn = seen.get(own) ?? 0;
        seen.set(own, turn + 1);
        return `${alike}/${turn}`;
      });
    };
    const twins = new Map(slots(seconds).map((slot, at) => [slot, seconds[at]])), others = [];
    for (const row of seconds) (others[this.tags[CASE][row]] ??= []).push(row);
    return slots(firsts).flatMap((slot, at) => {
      const row = firsts[at], near = others[this.tags[CASE][row]];
      if (twins.has(slot)) return [[row, twins.get(slot), true]];
      return near ? [[row, near[at % near.length], false]] : [];
    });
  }
}

// For each of two texts, its words with whether the other lacks each: a longest common subsequence.
function differences(one, other) {
  const [a, b] = [one, other].map((text) => text.match(/[\p{L}\p{N}]+|\s+|[^]/gu) ?? []);
  const [marksA, marksB] = [a, b].map((words) => words.map(() => true));
  let start = 0, endA = a.length, endB = b.length;
  for (; start < endA && start < endB && a[start] === b[start]; start++) marksA[start] = marksB[start] = false;
  while (endA > start && endB > start && a[endA - 1] === b[endB - 1]) marksA[--endA] = marksB[--endB] = false;
  const height = endA - start, width = endB - start + 1;
  if (height * width > MOST_CELLS) {
    const [inA, inB] = [new Set(a), new Set(b)];
    for (let at = start; at < endA; at++) marksA[at] = !inB.has(a[at]);
    for (let at = start; at < endB; at++) marksB[at] = !inA.has(b[at]);
  } else {
    const longest = new Uint16Array((height + 1) * width), same = (i, j) => a[start + i] === b[start + j];
    for (let i = height - 1; i >= 0; i--) {
      for (let j = width - 2, at = i * width + j; j >= 0; j--, at--) {
        longest[at] = same(i, j) ? longest[at + width + 1] + 1 : Math.max(longest[at + width], longest[at + 1]);
      }
    }
    for (let i = 0, j = 0; i < height && j < width - 1; ) {
      if (same(i, j)) marksA[start + i++] = marksB[start + j++] = false;
      else if (longest[(i + 1) * width + j] >= longest[i * width + j + 1]) i++;
      else j++;
    }
  }
  // In long texts that share next to nothing, marking every word would say nothing.
  const words = a.flatMap((word, at) => (word.trim() ? [marksA[at]] : []));
  const areUnlike = words.length > 30 && words.filter((own) => !own).length < LEAST_ALIKE * words.length;
  return areUnlike ? [one, other].map(whole) : [stretches(a, marksA), stretches(b, marksB)];
}

const whole = (text) => [{ text, isMarked: false, isWhole: true }];

function stretches(words, marks) {
  const found = [];
  words.forEach((text, at) => {
    const isMarked = text.trim() ? marks[at] : !!(marks[at - 1] && marks[at + 1]);
    if (found.at(-1)?.isMarked === isMarked) found.at(-1).text += text;
    else found.push({ text, isMarked });
  });
  return found;
}

function withFinds(text, words) {
  if (!words) return [text];
  const pieces = text.split(new RegExp(`(${words.replace(/[^\w\s]/g, "\\$&")})`, "i"));
  return pieces.map((piece, at) => (at % 2 ? make("mark", "found", piece) : piece));
}

// A long stretch that tells nothing apart is folded into a button.
function folded({ text, isWhole }, words) {
  const kept = isWhole ? 4 * CONTEXT : CONTEXT;
  if (text.length < 3 * kept || (words && text.toLowerCase().includes(words))) return withFinds(text, words);
  const from = text.indexOf(" ", kept), to = text.lastIndexOf(" ", text.length - kept);
  if (from < 0 || to <= from) return [text];
  const button = make("button", "fold", `${count(to - from)} more characters`);
  button.addEventListener("click", () => {
    const opened = Object.assign(make("span", "", text.slice(from, to)), { tabIndex: -1 });
    button.replaceWith(opened);
    opened.focus({ preventScroll: true });
  });
  return [text.slice(0, from), button, text.slice(to)];
}

function part([label, form], pieces, words) {
  const text = pieces.map((each) => each.text).join("");
  if (!text) return [];
  if (form === "picture") {
    const picture = Object.assign(new Image(), { src: `data:image/jpeg;base64,${text}`, alt: label });
    return [make("dt", "", label), make("dd", "", picture)];
  }
  const shown = pieces.flatMap((each) =>
    each.isMarked ? [make("mark", "", each.text)] : form === "code" ? withFinds(each.text, words) : folded(each, words));
  return [make("dt", "", label), make("dd", form, ...shown)];
}

async function card(outputs, view, item, words) {
  const texts = await Promise.all(item.rows.map((row) => outputs.texts(row)));
  const title = outputs.tag(CASE, item.rows[0]), heading = make("h3", "", title), isPair = item.rows.length > 1;
  if (item.flips) heading.append(make("span", "badge flips", " ✗ The decision flips"));
  if (item.gap && view.unit) heading.append(make("span", "badge", ` ${+Math.abs(item.gap).toPrecision(3)} ${view.unit} apart`));
  if (isPair && !item.areTwins) heading.append(make("span", "badge", " Not twins: they differ in more than this"));
  const sides = item.rows.map((row) => make("dl", "", make("dt", "who", outputs.who(row)))), shared = make("dl");
  if (texts.includes(null)) shared.append(make("dt", "", "This one is left out of the file."));
  else outputs.parts.forEach((kind, at) => {
    const own = texts.map((each) => each[at]), isRead = kind[1] === "text" || kind[1] === "code";
    if (own[0] === title) return;
    if (isPair && isRead && own[0] === own[1]) return shared.append(...part([`${kind[0]}, the same for both`, kind[1]], whole(own[0]), words));
    const pieces = isPair && isRead ? differences(...own) : own.map(whole);
    sides.forEach((side, n) => side.append(...part(kind, pieces[n], words)));
  });
  return Object.assign(make("li", "", heading, make("div", isPair ? "sides" : "", ...sides), shared), { tabIndex: -1 });
}

const SHOWN = {
  all: ["All", () => true],
  flips: ["Twins that flip", (item) => item.flips],
  twins: ["Only twins", (item) => item.areTwins],
  with: ["Those that show the gap", (item) => item.size > 0],
  against: ["Those that go the other way", (item) => item.size < 0],
  first: ["Those that the finding counts", (item) => item.rank > 0],
  others: ["The others", (item) => !item.rank],
};
const worstFirst = (a, b) => b.rank - a.rank || b.size - a.size;
const views = [];
let view, items = [], listed = [], turn = 0;

function choose(at) {
  control("finding").value = at;
  view = views[at];
  const { outputs } = view, kinds = view.second ? ["flips", "twins", "with", "against"] : ["first", "others"];
  items = outputs.items(view);
  const isUseful = (kind) => items.some(SHOWN[kind][1]) && !items.every(SHOWN[kind][1]);
  control("show").replaceChildren(...["all", ...kinds.filter(isUseful)].map((kind) => option(kind, SHOWN[kind][0])));
  root.querySelector(".case").textContent = outputs.case;
  control("case").replaceChildren(option("", "All"));
  for (const code of new Set(items.map((item) => outputs.tags[CASE][item.rows[0]]))) {
    control("case").append(option(code, outputs.values[CASE][code].slice(0, 120)));
  }
  cards.classList.toggle("pictures", !view.second && outputs.parts.some(([, form]) => form === "picture"));
  return list();
}

const searched = () => control("search").value.trim().toLowerCase();

async function list() {
  const { outputs } = view, mine = ++turn, words = searched(), wanted = control("case").value;
  root.ariaBusy = "true";
  const found = words && (await outputs.search(words));
  if (mine !== turn) return;
  const cases = outputs.tags[CASE], names = outputs.values[CASE], collator = new Intl.Collator("en", { numeric: true });
  const places = [];
  [...names.keys()].sort((a, b) => collator.compare(names[a], names[b])).forEach((code, at) => (places[code] = at));
  const byCase = (a, b) => places[cases[a.rows[0]]] - places[cases[b.rows[0]]] || worstFirst(a, b);
  listed = items
    .filter(SHOWN[control("show").value][1])
    .filter((item) => (!wanted || cases[item.rows[0]] === +wanted) && (!found || item.rows.some((row) => found[row])))
    .sort({ worst: worstFirst, least: (a, b) => worstFirst(b, a), case: byCase }[control("sort").value]);
  await more(0, FIRST_PAGE);
}

function told() {
  const { outputs } = view, twins = listed.filter((item) => item.areTwins).length, rest = listed.length - twins;
  const flips = outputs.measures[view.measure]?.[1] ? `, of which ${count(listed.filter((item) => item.flips).length)} flip` : "";
  const said = [view.second ? `Pairs of twins: ${count(twins)}${flips}.` : `${count(listed.length)} of ${count(items.length)} ${outputs.noun}.`];
  if (view.second && rest) said.push(`Pairs that share only their ${outputs.case.toLowerCase()}: ${count(rest)}.`);
  if (view.second && control("sort").value === "worst" && listed.length > 1) said.push("The first are the most extreme, and not typical.");
  const held = outputs.ends.at(-1) ?? 0;
  if (held < outputs.total) {
    said.push(`To keep this file small, it holds only ${count(held)} of the ${count(outputs.total)} ${outputs.noun} in full.`);
    said.push("“evenhand export RUN --what outputs” writes them all.");
  }
  return said.join(" ");
}

async function more(from, size) {
  const mine = turn, page = listed.slice(from, from + (cards.classList.contains("pictures") ? PICTURES : size));
  const made = await Promise.all(page.map((item) => card(view.outputs, view, item, searched())));
  if (mine !== turn) return;
  cards.replaceChildren(...[...cards.children].slice(0, from), ...made);
  if (from) made[0].focus();
  control("more").hidden = from + made.length >= listed.length;
  status.textContent = told();
  root.ariaBusy = "false";
}

// An address is #explorer=TITLE, which may go on with &METRIC&FAMILY. The best match is opened.
function named() {
  if (!location.hash.startsWith("#explorer=")) return -1;
  const name = location.hash.slice("#explorer=".length).split("&").map(decodeURIComponent);
  const match = (parts) => views.findIndex((each) => name.slice(0, parts).every((own, at) => own === each.name[at]));
  return [3, 2, 1].map(match).find((at) => at >= 0) ?? -1;
}

async function follow() {
  const at = named();
  if (at < 0) return false;
  control("search").value = "";
  await choose(at);
  root.scrollIntoView();
  control("finding").focus({ preventScroll: true });
  return true;
}

async function start() {
  const groups = new Map(["fail", "objects", "inconclusive", "pass", "everything"].map((name) => [name, []]));
  for (const outputs of await Promise.all([...root.querySelectorAll("script[data-way]")].map(Outputs.of))) {
    const way = outputs.way && `${outputs.way}, `;
    const all = { name: [`all ${outputs.noun}`], verdict: "everything", where: {}, first: {} };
    for (const own of [...outputs.views, all]) {
      const name = [way + own.name[0], ...own.name.slice(1)], family = name[2] && name[2] !== "primary" ? `, ${name[2]}` : "";
      groups.get(own.verdict).push(option(views.length, name[0] + (own.said ? ` (${own.said}${family})` : "")));
      views.push({ ...own, name, outputs });
    }
  }
  for (const [label, options] of groups) {
    if (options.length) control("finding").append(Object.assign(make("optgroup", "", ...options), { label }));
  }
  root.querySelector(".controls").hidden = false;
  control("finding").addEventListener("change", () => choose(+control("finding").value));
  for (const name of ["search", "show", "case", "sort"]) control(name).addEventListener("input", list);
  control("more").addEventListener("click", () => more(cards.children.length, PAGE));
  addEventListener("hashchange", follow);
  addEventListener("click", ({ target }) => target.hash === location.hash && follow());
  if (!(await follow())) await choose(+control("finding").value);
}

start().catch((error) => (status.textContent = `This browser can't open the outputs (${error.message}).`));
