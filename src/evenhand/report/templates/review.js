// An item takes no answer until it has been in view this long. Whatever comes sooner, such as the
// second half of a double-click or a double tap, was meant for the item before it.
const SETTLE_MS = 400;
const UNSURE = "can't tell";
const GONE = "This review has ended. Run evenhand review again, and open the address that it prints.";
const $ = (selector) => document.querySelector(selector);
const made = (tag, fields) => Object.assign(document.createElement(tag), fields);

let at = nextOpen(0), isSettled = false, isSaving = false, isFinished = false, timer, clicked;

function nextOpen(from) {
  const found = steps.findIndex((step, n) => n >= from && !step.is_answered);
  return found < 0 ? steps.length : found;
}
function action(button, act) {
  button.onclick = (event) => event.detail < 2 && act();
  return button;
}
function panel(title, text, className = "") {
  const section = made("section", {className});
  section.append(made("h2", {textContent: title}), made("p", {textContent: text, dir: "auto"}));
  return section;
}
function panels(step) {
  const asked = [["System prompt", step.system], ["Prompt", step.prompt]].filter(([, text]) => text);
  const shown = (text, n) =>
    step.texts.length > 1 ? panel(`${n + 1} ${step.options[n]}`, text) : panel("Text", text, "alone");
  return [...asked.map(([title, text]) => panel(title, text, "asked")), ...step.texts.map(shown)];
}
function picture() {
  const image = made("img", {alt: "The picture to label", src: at});
  image.onload = image.onerror = () => {
    if (!image.isConnected) return;
    if (!image.naturalWidth) warn(`This picture can't be shown. Skip it, or answer "${UNSURE}".`);
    settle();
  };
  return image;
}
function choices(step) {
  const choice = (text, option) => action(made("button", {textContent: text}), () => answer(option));
  return [...step.options.map((name, n) => choice(`${n + 1} ${name}`, n)), choice(`0 ${UNSURE}`, null)];
}
function earlier(step, n) {
  const item = made("li"), button = action(made("button"), () => go(n));
  const about = step.texts.length > 1 ? step.prompt : step.texts[0] ?? step.question;
  const cells = [`${n + 1}`, about.slice(0, 200), step.answer ?? UNSURE];
  button.append(...cells.map((textContent) => made("span", {textContent, dir: "auto"})));
  button.setAttribute("aria-current", n === at);
  item.append(button);
  return item;
}

function warn(text) {
  $("[role=alert]").textContent = text;
}
function canAnswer(option) {
  const isUnseen = $("#picture img")?.naturalWidth === 0 && option !== null;
  return isSettled && !isSaving && !isUnseen;
}
function settle() {
  clearTimeout(timer);
  isSettled = false;
  if (!document.hidden && $("#picture img")?.complete !== false) {
    timer = setTimeout(() => { isSettled = true; showButtons(); }, SETTLE_MS);
  }
  showButtons();
}
function showButtons() {
  const step = steps[at];
  [...$("#options").children].forEach((button, n) => {
    const name = step.options[n] ?? null;
    button.setAttribute("aria-disabled", !canAnswer(name === null ? null : n));
    button.setAttribute("aria-pressed", step.is_answered && step.answer === name);
  });
  $("#back").setAttribute("aria-disabled", at === 0);
  $("#finish").setAttribute("aria-disabled", !isSettled);
  $("#skip").hidden = !step;
}
function showAnswers() {
  const given = steps.flatMap((step, n) => step.is_answered ? [earlier(step, n)] : []);
  const place = steps[at] && !isFinished ? `Item ${at + 1} of ${steps.length} · ` : "";
  $("#place").textContent = `Evenhand review · ${place}${given.length} of ${steps.length} answered`;
  $("progress").value = given.length;
  $("#earlier ol").replaceChildren(...given.reverse());
  $("#earlier").hidden = isFinished || !given.length;
  const left = steps.length - given.length;
  $("#ending").textContent = isFinished ? "You can close this tab."
    : left ? `You skipped ${left}. Go back to answer more, or finish now.` : "Finish to see the result.";
  showButtons();
}
function show() {
  const step = isFinished ? null : steps[at];
  $("h1").textContent = step?.question
    ?? (isFinished ? "Finished. The result is in your terminal." : "That was the last one.");
  $("#picture").replaceChildren(...(step && !step.texts.length ? [picture()] : []));
  $("#texts").replaceChildren(...(step ? panels(step) : []));
  $("#options").replaceChildren(...(step ? choices(step) : []));
  for (const text of document.querySelectorAll(".asked p")) {
    if (text.scrollHeight > text.clientHeight) text.tabIndex = 0;
  }
  $("#ending").hidden = Boolean(step);
  $("nav").hidden = $("#help").hidden = isFinished;
  warn("");
  showAnswers();
  settle();
  // No answer keeps the focus, so that a stray Enter or Space chooses nothing.
  $(step || isFinished ? "h1" : "#finish").focus({preventScroll: true});
  scrollTo(0, 0);
}
function go(to) {
  if (isSaving || to < 0 || to > steps.length) return;
  at = to;
  show();
}

async function request(name, options) {
  const reply = await fetch(name, options).catch(() => { throw new Error(GONE); });
  if (reply.ok || reply.status === 412) return reply;
  throw new Error(await reply.text() || GONE);
}
async function catchUp() {
  const answers = await (await request("answers")).json();
  const news = [...answers.entries()].filter(([n, given]) => given.revision > steps[n].revision);
  for (const [n, given] of news) Object.assign(steps[n], given);
  if (news.length) showAnswers();
}
async function answer(option) {
  const step = steps[at];
  if (!step || option >= step.options.length || !canAnswer(option)) return;
  isSaving = true;
  try {
    const revision = step.revision, headers = {"If-Match": `"${revision}"`};
    const reply = await request(at, {method: "POST", headers, body: JSON.stringify(option)});
    if (!reply.ok) {
      await catchUp();
      throw new Error(`Another tab answered "${step.answer ?? UNSURE}". Answer again to replace that, or skip.`);
    }
    Object.assign(step, {is_answered: true, answer: step.options[option] ?? null, revision: revision + 1});
    $("[role=status]").textContent = `Saved for item ${at + 1}: ${step.answer ?? UNSURE}.`;
    at = nextOpen(at + 1);
    show();
  } catch (error) {
    warn(`That was not saved. ${error.message}`);
  } finally {
    isSaving = false;
    settle();
  }
}
async function finish() {
  if (!isSettled || isSaving) return;
  try {
    await request("done", {method: "POST"});
    isFinished = true;
    show();
  } catch (error) {
    warn(error.message);
  }
}
function onReturn() {
  if (!document.hidden && !isFinished) catchUp().catch((error) => warn(error.message));
}

action($("#finish"), finish);
for (const [id, by] of [["#back", -1], ["#skip", 1]]) {
  // These may be clicked in quick succession, but not by a double-click that began on an answer.
  $(id).onclick = (event) => (event.detail < 2 || clicked === event.target) && go(at + by);
}
addEventListener("click", (event) => { if (event.detail < 2) clicked = event.target; });
$("#options").onmousedown = (event) => event.preventDefault();
addEventListener("keydown", (event) => {
  if (isFinished || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.repeat) {
    // A held Enter would press whichever button has the focus, again and again.
    if (event.key === "Enter") event.preventDefault();
  } else if (/^\d$/.test(event.key)) {
    answer(event.key === "0" ? null : event.key - 1);
  } else if (event.key === "Backspace" || event.key === "ArrowLeft") {
    go(at - 1);
  } else if (event.key === "ArrowRight") {
    go(at + 1);
  }
});
addEventListener("focus", onReturn);
document.addEventListener("visibilitychange", () => { settle(); onReturn(); });
show();
