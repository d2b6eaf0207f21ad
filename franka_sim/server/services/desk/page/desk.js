// Follows the robot, shows it, and runs the buttons' actions. Strings always become text, never markup.

import { actions, isOurs, states, summary } from "./actions.js";
import { call, logIn, NO_ANSWER, session, token } from "./api.js";
import { applyTool, showTool } from "./tool.js";

const EVERY = 400, SLOW = 3000; // ms
const KINDS = { arm: "arm", panda: "Panda arm", base: "mobile base" };
const $ = (selector) => document.querySelector(selector);
const buttons = [...document.querySelectorAll("#desk [data-do]")], login = $("#login");
const sectionOf = (button) => button.closest("section");
const running = new Map(); // by section, the action that it waits for
const excuses = new Map(); // by greyed button, the reason that was said when it was pressed
let about = null, view = null, offered = {}, isDown = false, held = false, asked = 0, answered = 0;

// A live region speaks each time that it is written, so only changes are.
function write(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

function say(section, text, refused = false) {
  const line = section.querySelector(".said");
  write(line, text);
  line.classList.toggle("refused", refused);
}

function outage(text) {
  write($("#outage"), text);
  $("#outage").hidden = !text;
  document.body.classList.toggle("stale", Boolean(text));
}

function showAbout() {
  const { role, kind, desks } = about;
  write($("h1"), role === KINDS[kind] ? `Desk of the ${role}` : `Desk of ${role} (${KINDS[kind]})`);
  document.title = `${role}: emulated Desk`;
  const links = Object.entries(desks).map(([other, href]) => [`Desk of ${other}`, href]);
  if (about.console) links.push(["Console and 3D view", about.console]);
  const link = ([textContent, href]) => Object.assign(document.createElement("a"), { textContent, href });
  $("nav").replaceChildren(...links.map(link));
}

function whyNot(button) {
  const action = offered[button.dataset.do], other = running.get(sectionOf(button));
  return (isDown && NO_ANSWER) || (other && `${other.doing}…`) || action.already || action.whyNot || "";
}

function show() {
  const wasOut = !login.hidden, focused = document.activeElement;
  login.hidden = !about || Boolean(session.get());
  $("#desk").hidden = !view;
  if (!login.hidden && !wasOut) login.user.focus();
  if (!view) return;
  offered = actions(view, about.kind, () => applyTool(about.kind === "panda"));
  const tool = about.kind !== "base" && showTool(view);
  for (const [id, text] of Object.entries(states(view, about.kind, tool))) {
    $(`#${id}`).hidden = !text;
    write($(`#${id} .state`), text || "");
  }
  const { ready = false, text, next } = summary(view, about.kind, location.hostname);
  const nextButton = buttons.find((button) => button.dataset.do === next);
  write($("#summary"), nextButton ? `${text} Next: ${nextButton.textContent}.` : text);
  $("#summary").classList.toggle("ready", ready);
  const reasons = new Map(buttons.map((button) => [sectionOf(button), new Set()]));
  for (const button of buttons) {
    const action = offered[button.dataset.do], reason = whyNot(button);
    button.hidden = "shown" in action && !action.shown;
    button.ariaDisabled = Boolean(reason); // unlike `disabled`, this keeps the keyboard's focus
    button.title = reason;
    if (excuses.has(button) && excuses.get(button) !== reason) {
      if (sectionOf(button).querySelector(".said").textContent === excuses.get(button)) say(sectionOf(button), "");
      excuses.delete(button);
    }
    button.classList.toggle("next", button === nextButton);
    if (!button.hidden && !action.already && action.whyNot) reasons.get(sectionOf(button)).add(action.whyNot);
  }
  for (const [section, texts] of reasons) write(section.querySelector(".why"), [...texts].join("\n"));
  if (focused.closest("[hidden]")) (nextButton ?? $("#summary")).focus();
}

// Takes in a view. `claim` is the token that the page had when it asked, since a newer one cannot be in the answer.
function accept(now, claim) {
  if (claim && claim.id === token.get()?.id && !isOurs(now.holder) && !isOurs(now.waiting)) {
    token.set(null);
    const replaced = now.waiting && !held;
    const lost = replaced ? "Another request has taken the place of this page's." : "This page has lost control.";
    if (!running.has($("#control"))) say($("#control"), lost, true);
  }
  held = isOurs(now.holder);
  view = now;
}

async function refresh() {
  const number = ++asked, claim = token.get(), key = session.get()?.key;
  const slow = setTimeout(() => number > answered && outage("The server is slow to answer. What you see is old."), SLOW);
  let now = null, failure = null;
  try {
    // The server that comes back may have another robot here.
    if (!about || isDown || !key) {
      const before = JSON.stringify(about);
      about = await call("GET", "/sim/desk/about");
      if (JSON.stringify(about) !== before) showAbout();
    }
    if (key) now = await call("GET", "/sim/desk");
  } catch (refusal) {
    failure = refusal;
  }
  clearTimeout(slow);
  if (number < answered) return;
  answered = number;
  if (failure?.code === "Unauthorized") {
    if (session.get()?.key === key) {
      session.set(null);
      say(login, failure.message, true);
    }
    failure = null;
  }
  isDown = Boolean(failure);
  outage(failure ? `${failure.message} This page goes live again when it answers.` : "");
  if (!session.get()) view = null;
  else if (now) accept(now, claim);
  show();
}

// Runs an action, and says in its section that it runs, or why it has failed.
async function perform(section, action) {
  for (const line of document.querySelectorAll("#desk section:has(> .said)")) if (!running.has(line)) say(line, "");
  running.set(section, action);
  say(section, `${action.doing}…`);
  show();
  let outcome = [action.done ?? ""];
  try {
    await action.run();
  } catch (refusal) {
    outcome = [refusal.message, true];
  }
  await refresh();
  running.delete(section);
  say(section, ...outcome);
  show();
}

for (const section of new Set(buttons.map(sectionOf))) {
  const why = Object.assign(document.createElement("p"), { className: "why" });
  section.querySelector(".buttons").after(why);
  section.append(Object.assign(document.createElement("p"), { className: "said", role: "status" }));
}
for (const button of buttons) {
  button.onclick = (event) => {
    event.preventDefault(); // Enter in a form's field clicks its button
    const reason = whyNot(button);
    if (!reason) return perform(sectionOf(button), offered[button.dataset.do]);
    excuses.set(button, reason);
    say(sectionOf(button), reason);
  };
}
login.onsubmit = async (event) => {
  event.preventDefault();
  if (running.has(login)) return;
  await perform(login, { doing: "Logging in", run: () => logIn(login.user.value, login.password.value) });
  if (session.get()) login.password.value = "";
};

for (;;) {
  if (!document.hidden) await refresh();
  await new Promise((done) => setTimeout(done, EVERY));
}
