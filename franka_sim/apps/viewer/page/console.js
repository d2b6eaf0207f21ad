// The console: it shows each View of view.py, and sends the visitor's requests.

import { watchCamera } from "./camera.js";
import { chart } from "./chart.js";
import { $, html, offer, render } from "./dom.js";
import { keyboard } from "./keys.js";
import { link } from "./link.js";
import { hasWebGl, openScene } from "./scene.js";

const NOTICE_LASTS = 8000, OLD_AFTER = 3000; // ms
const FADED = 0.5; // opacity
const slider = $("#slider"), cameras = $("#cameras select");
let live = false, seeking = false, tripped = new Set(), noticeTimer;

const send = link({ onView: show, onRefused: notice, onDown: (text) => setLive(false, text) });
const keys = keyboard(send, $("#keys"));
const scene = openScene($("#scene"), { isLive: () => live, follows: () => $("#follow").checked, onLoad: keys.listenTo });

// What the page does when its view grows old. Browsers run these animations even while scripts are held up.
const ageing = [["#old", 1], ["#clock", FADED], ["#robots", FADED], ["#rows", FADED]].map(([name, opacity]) =>
  $(name).animate({ opacity }, { delay: OLD_AFTER, duration: 100, fill: "forwards" }));

function notice(text) {
  Object.assign($("#notice"), { textContent: text, hidden: !text });
  clearTimeout(noticeTimer);
  if (text) noticeTimer = setTimeout(notice, NOTICE_LASTS, "");
}

function setLive(now, text = "") {
  Object.assign($("#outage"), { textContent: text, hidden: now });
  document.body.classList.toggle("stale", !now);
  if (now === live) return;
  live = now;
  keys.use([]);
  scene.wake();
  if (now) choosePlot();
}

// `age` is the most ms that can have passed since the server made the view.
function show(view, current, age) {
  for (const animation of ageing) animation.currentTime = age;
  document.title = `${view.scene.split("/").pop()} · franka-rig-sim`;
  $("#name").textContent = view.scene.split("/").pop();
  $("#clock").textContent = view.clock;
  if (current) showButtons(view.buttons);
  render($("#rows"), view.rows, (rows) => rows.flatMap(([name, text]) => [html("dt", {}, name), html("dd", {}, text)]));
  render($("#robots"), view.robots, (robots) => robots.map(robotCard));
  render($("#reflexes"), view.reflexes, (reflexes) => reflexes.map(reflexCard));
  render($("#incidents"), view.incidents, (incidents) => incidents.map(incidentCard));
  $("#support").parentElement.hidden = $("#follow").parentElement.hidden = view.support === null;
  showOperation(view.operation, current);
  showPlots(view);
  $("#playback").hidden = !view.playback;
  if (current) { // else it is from before this visitor's last request
    $("#clearances").checked = view.clearances;
    $("#support").checked = view.support;
    if (view.playback) showPlayback(view.playback);
  }
  setLive(true);
}

function grey(button, why) {
  Object.assign(button, { title: why, ariaDisabled: String(!!why) });
}

function showButtons(buttons) {
  for (const group of document.querySelectorAll(".buttons")) {
    const own = buttons.filter((button) => group.dataset.for.split(" ").includes(button.do));
    render(group, own.length, () => own.map(() => html("button", {})));
    own.forEach((button, index) => {
      const node = group.children[index];
      if (node.textContent !== button.label) node.textContent = button.label;
      grey(node, button.why_not);
      node.dataset.do = button.do;
    });
  }
}

function press(event) {
  const action = event.target.dataset.do;
  if (!action || (event.detail > 1 && action !== "next_reflex")) return; // a double click is one click
  notice(event.target.title);
  if (event.target.title && action !== "stop") return; // an old view must not keep a stop back
  const name = action === "lead" ? $("#leader").value : $("#dataset").value.trim();
  send({ do: action, name, task: $("#task").value.trim() });
  if (["lead", "end_lead", "record", "save", "discard"].includes(action)) { // until the server says how it stands
    const waiting = `Waiting for the server to take ${event.target.textContent}…`;
    for (const button of event.currentTarget.querySelectorAll(":not([data-do=reset_objects])")) grey(button, waiting);
    showProgress(event.currentTarget.nextElementSibling, { text: waiting, busy: true, share: null });
  }
  if (event.detail) event.target.blur(); // or the space bar would press it again
}

function robotCard({ role, mode, facts, margins }) {
  return html("div", { class: "robot" },
    html("b", {}, role), html("span", { class: `mode ${mode}` }, mode), facts.join(" · "),
    html("div", { class: "gauges" }, ...margins.flatMap(({ rule, share, text }) => [
      html("span", { title: text }, rule),
      html("meter", { value: share, low: 0.8, high: 0.95, optimum: 0, title: text, "aria-label": text }),
      html("span", {}, `${Math.round(100 * share)}%`),
    ])),
  );
}

function paragraphs(lines) {
  return lines.map((line) => html("p", {}, line));
}

function incidentCard({ title, lines }) {
  return html("details", { class: "incident-card", open: "" }, html("summary", {}, title), ...paragraphs(lines));
}

function reflexCard(reflex) {
  return html("details", reflex.present ? { class: "reflex-card", open: "" } : { class: "reflex-card past" },
    html("summary", {}, (reflex.present ? "" : "Past, and recovered: ") + reflex.title),
    ...paragraphs(reflex.lines),
    ...(reflex.chart ? [chart(reflex.chart)] : []),
    ...(reflex.commands.length
      ? [html("details", {}, html("summary", {}, "The last commands"), ...paragraphs(reflex.commands))] : []),
  );
}

function showProgress({ children: [bar, line] }, { text, busy, share }) {
  if (line.textContent !== text) line.textContent = text;
  bar.hidden = !busy;
  if (share === null) bar.removeAttribute("value");
  else bar.value = share;
}

function deskLink({ text, address }) {
  const href = `https://${address.replace(/^0\.0\.0\.0(?=:)/, location.hostname)}/`;
  return html("p", { class: "desk" }, `${text} `, html("a", { href, target: "_blank", rel: "noopener" }, "on Desk's page"));
}

function showOperation(operation, current) {
  $("#operation").hidden = $("#cameras").hidden = !operation;
  $("#hint").textContent = !hasWebGl ? "This browser has no WebGL, so it cannot draw the rig."
    : !scene.isLoaded() ? "Loading the 3D view…"
    : `Drag to turn the view.${operation && !matchMedia("(pointer: coarse)").matches ? " Ctrl-drag pulls a link or an object, and can raise a reflex." : ""}`;
  render($("#desks"), operation?.desks ?? [], (desks) => desks.map(deskLink));
  if (!operation) return offer(cameras, []);
  if (current) for (const name of ["teleop", "episode"]) showProgress($(`#${name}`), operation[name]);
  offer($("#leader"), Object.entries(operation.leaders));
  offer(cameras, [...operation.cameras.map((name) => [name, name]), ["", "none"]]);
  $("#task").placeholder = operation.task || "what the episode shows";
  keys.use(operation.keys);
}

// The plots turn to a robot when it trips. After that, the choice is the visitor's again.
function showPlots(view) {
  const role = $("#role"), joint = $("#joint"), first = !role.value;
  offer(role, view.robots.map((robot) => [robot.role, robot.role]));
  if (first) role.value = view.role;
  const present = view.reflexes.filter((reflex) => reflex.present);
  const fresh = present.find((reflex) => !tripped.has(reflex.title));
  tripped = new Set(present.map((reflex) => reflex.title));
  if (fresh) role.value = fresh.role;
  const count = view.robots.find((robot) => robot.role === role.value).joints;
  offer(joint, [["0", "all"], ...Array.from({ length: count }, (_, index) => [`${index + 1}`, `${index + 1}`])]);
  if (fresh) {
    joint.value = count ? fresh.joint : 0;
    choosePlot();
  }
  render($("#charts"), view.charts, (charts) => charts.map(chart));
}

function choosePlot() {
  send({ do: "plot", role: $("#role").value, joint: +$("#joint").value });
}

function showPlayback({ first, last, at, speed, marks }) {
  Object.assign(slider, { min: first, max: last });
  if (!seeking) slider.value = at;
  speakPosition();
  if (+$("#speed").value !== speed) $("#speed").value = speed;
  const button = (mark, attributes, ...text) => Object.assign(html("button", attributes, ...text), {
    onclick() {
      send({ do: "pause" });
      send({ do: "seek", value: mark.at + (mark.kind === "reset") });
    },
  });
  render($("#marks"), [first, last, marks], () => marks.map((mark) => {
    const style = `left: ${100 * (mark.at - first) / Math.max(1, last - first)}%`;
    return button(mark, { class: mark.kind, style, title: mark.text, "aria-label": mark.text, tabindex: -1 });
  }));
  $("#events").hidden = !marks.length;
  render($("#events div"), marks, () => marks.map((mark) => button(mark, {}, mark.text)));
}

function speakPosition() {
  const seconds = (tick) => (tick - slider.min) / 1000;
  slider.setAttribute("aria-valuetext", `${seconds(slider.value)} of ${seconds(slider.max)} seconds`);
}

keys.listenTo(window);
for (const group of document.querySelectorAll(".buttons")) group.onclick = press;
$("#follow").onchange = scene.recentre;
$("#role").onchange = $("#joint").onchange = choosePlot;
$("#clearances").onchange = $("#support").onchange = ({ target }) => send({ do: target.id, value: +target.checked });
$("#speed").onchange = (event) => send({ do: "speed", value: +event.target.value });
slider.oninput = () => {
  speakPosition();
  send({ do: "seek", value: +slider.value });
};
slider.onpointerdown = () => { seeking = true; };
onpointerup = onpointercancel = () => { seeking = false; };
watchCamera($("#camera"), cameras, () => live);
