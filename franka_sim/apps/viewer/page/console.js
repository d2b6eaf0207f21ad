// The console: it shows each View of view.py, and sends the visitor's requests.

import { chart } from "./chart.js";
import { $, html, offer, render } from "./dom.js";
import { keyboard } from "./keys.js";
import { link } from "./link.js";

const NOTICE_LASTS = 8000, FRAME_EVERY = 100; // ms
const scene = $("#scene"), slider = $("#slider"), cameras = $("#cameras select");
let live = false, seeking = false, tripped = new Set(), noticeTimer;

const send = link({ onView: show, onRefused: notice, onDown: (text) => setLive(false, text) });
const keys = keyboard(send);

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
  $("#camera").hidden = true;
  scene.contentWindow.dispatchEvent(new Event("focus"));
  if (now) choosePlot();
}

// viser draws the rig in the frame. It reconnects only while it believes that it has the focus.
function adoptScene() {
  const inner = scene.contentDocument;
  inner.hasFocus = () => live;
  inner.head.append(html("style", {}, "body * { visibility: hidden !important } body canvas { visibility: visible !important }"));
  keys.listenTo(scene.contentWindow);
  scene.contentWindow.dispatchEvent(new Event("focus"));
}

function show(view, current) {
  document.title = `${view.scene.split("/").pop()} · franka-rig-sim`;
  $("#name").textContent = view.scene.split("/").pop();
  $("#clock").textContent = view.clock;
  showButtons(view.buttons);
  render($("#rows"), view.rows, (rows) => rows.flatMap(([name, text]) => [html("dt", {}, name), html("dd", {}, text)]));
  render($("#robots"), view.robots, (robots) => robots.map(robotCard));
  render($("#reflexes"), view.reflexes, (reflexes) => reflexes.map(reflexCard));
  render($("#incidents"), view.incidents, (incidents) => incidents.map(incidentCard));
  $("#support").parentElement.hidden = view.support === null;
  showOperation(view.operation);
  showPlots(view);
  $("#playback").hidden = !view.playback;
  if (current) { // else it is from before this visitor's last request
    $("#clearances").checked = view.clearances;
    $("#support").checked = view.support;
    if (view.playback) showPlayback(view.playback);
  }
  setLive(true);
}

function showButtons(buttons) {
  for (const group of document.querySelectorAll(".buttons")) {
    const own = buttons.filter((button) => group.dataset.for.split(" ").includes(button.do));
    render(group, own.length, () => own.map(() => html("button", {})));
    own.forEach((button, index) => {
      const node = group.children[index];
      if (node.textContent !== button.label) node.textContent = button.label;
      Object.assign(node, { title: button.why_not, ariaDisabled: String(!!button.why_not) });
      node.dataset.do = button.do;
    });
  }
}

function press(event) {
  const action = event.target.dataset.do;
  if (!action || (event.detail > 1 && action !== "next_reflex")) return; // a double click is one click
  notice(event.target.title);
  if (event.target.title) return;
  const name = action === "lead" ? $("#leader").value : $("#dataset").value.trim();
  send({ do: action, name, task: $("#task").value.trim() });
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

function showOperation(operation) {
  $("#operation").hidden = $("#cameras").hidden = !operation;
  $("#hint").textContent = !hasWebGl ? "This browser has no WebGL, so it cannot draw the rig."
    : `Drag to turn the view.${operation ? " Ctrl-drag pulls a link or an object, and can raise a reflex." : ""}`;
  if (!operation) return offer(cameras, []);
  offer($("#leader"), Object.entries(operation.leaders));
  offer(cameras, [...operation.cameras.map((name) => [name, name]), ["", "none"]]);
  $("#task").placeholder = operation.task || "what the episode shows";
  keys.use(operation.keys);
  render($("#keys"), operation.keys, (all) =>
    all.map(({ code, meaning }) => html("span", {}, html("kbd", {}, code.slice(-1)), meaning)));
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
  if (+$("#speed").value !== speed) $("#speed").value = speed;
  render($("#marks"), [first, last, marks], () => marks.map((mark) => {
    const style = `left: ${100 * (mark.at - first) / Math.max(1, last - first)}%`;
    const node = html("button", { class: mark.kind, style, title: mark.text, "aria-label": mark.text });
    node.onclick = () => {
      send({ do: "pause" });
      send({ do: "seek", value: mark.at + (mark.kind === "reset") });
    };
    return node;
  }));
}

async function showCamera() {
  const figure = $("#camera"), image = $("#camera img"), name = cameras.value;
  let pause = FRAME_EVERY;
  if (live && name && !document.hidden) {
    try {
      const answer = await fetch(`/camera/${encodeURIComponent(name)}`, { cache: "no-store" });
      URL.revokeObjectURL(image.src);
      image.hidden = !answer.ok;
      if (answer.ok) image.src = URL.createObjectURL(await answer.blob());
      else pause = 2000;
      $("#camera figcaption").textContent = answer.ok ? name : await answer.text();
      figure.hidden = false;
    } catch {
      pause = 1000;
    }
  }
  if (!cameras.value) figure.hidden = true;
  setTimeout(showCamera, pause);
}

const hasWebGl = !!document.createElement("canvas").getContext("webgl2");
scene.addEventListener("load", adoptScene);
if (scene.contentDocument?.readyState === "complete") adoptScene();
keys.listenTo(window);
for (const group of document.querySelectorAll(".buttons")) group.onclick = press;
$("#role").onchange = $("#joint").onchange = choosePlot;
$("#clearances").onchange = $("#support").onchange = ({ target }) => send({ do: target.id, value: +target.checked });
$("#speed").onchange = (event) => send({ do: "speed", value: +event.target.value });
slider.oninput = () => send({ do: "seek", value: +slider.value });
slider.onpointerdown = () => { seeking = true; };
onpointerup = onpointercancel = () => { seeking = false; };
showCamera();
