// What the page shows and offers, as functions of the view that GET /sim/desk gives. Nothing here touches the document.

import { call, sentence, session, token } from "./api.js";

const TOKEN = "/admin/api/control-token";
const post = (path, body) => () => call("POST", path, body);
const withToken = (method, path) => () => call(method, path, { token: token.get()?.token });
const simulate = (body) => post("/sim/desk", body);
const request = (query) => async () =>
  token.set(await call("POST", `${TOKEN}/request${query}`, { requestedBy: `${session.get().user} in a browser` }));
const nameOf = ({ owner }) => `“${owner.length > 60 ? `${owner.slice(0, 60)}…` : owner}”`;
const inputsOf = ({ open_inputs }) => open_inputs.map((name) => `X${name[1]}.${name[2]}`).join(" and ");
const isOpenForGuiding = ({ safety, locked }) => safety.stop.started && !locked;
const awaitsInput = ({ stop, open_inputs }) => stop?.type === "SafeInputUnacknowledged" && open_inputs.length > 0;

export const isOurs = (entry) => Boolean(entry) && entry.id === token.get()?.id;

async function release() {
  await withToken("DELETE", TOKEN)();
  token.set(null);
}

async function withdraw() {
  await withToken("DELETE", `${TOKEN}/request/${token.get().id}`)();
  token.set(null);
}

async function pressCircle() {
  for (const circle of [true, false]) await simulate({ buttons: { circle } })();
}

async function logOut() {
  await call("POST", "/admin/api/logout");
  session.set(null);
}

// By each button's name: `run`, the words for `doing` that, whether it is `shown`, and why it cannot be pressed.
// `already` is such a reason too, but one that the state beside the button gives, so it is not printed again.
export function actions(view, kind, configure) {
  const { safety, robot } = view, stop = safety.stop, isPanda = kind === "panda";
  const holds = isOurs(view.holder), waits = isOurs(view.waiting), forced = view.force_left !== null;
  const control = !holds && "Take control first.";
  const pressed = safety.emergency_stop && "Release the emergency stop first.";
  const moving = robot.moving && "A program is moving the robot.";
  const paused = view.paused && "The simulation is paused.";
  const unsafe = stop && "Confirm the safety stop first.";
  const overdue = view.self_test === "Elapsed" && "Run the self-test first.";
  const programming = view.mode !== "Execution";
  const switched = (path, doing, already, whyNot) => ({ run: post(path), doing, already, whyNot: control || whyNot });
  const acknowledge = "/admin/api/safety/recoverable-safety-errors/acknowledge?error_id=GenericJointError";
  const power = isPanda ? "/sim/desk/end-effector/power" : "/api/end-effector/power";
  const [unlock, lock] = isPanda ? ["robot/open-brakes", "robot/close-brakes"] : ["joints/unlock", "joints/lock"];
  const guiding = Boolean(stop?.needs_guiding);
  const closed = guiding && !isOpenForGuiding(view) && "Open the brakes for guiding first.";
  return {
    take: { run: request(""), doing: "Asking", shown: !waits, already: holds && "This page has control." },
    force: { run: request("?force"), doing: "Asking", shown: view.holder && !holds && !(waits && forced) },
    circle: { run: pressCircle, doing: "Pressing", shown: forced },
    withdraw: { run: withdraw, doing: "Withdrawing", shown: waits },
    release: {
      run: release, doing: "Releasing", shown: holds || !view.holder, already: !holds && "Nobody has control.",
    },
    unlock: switched(`/desk/api/${unlock}`, "Unlocking", !view.locked && "They are open.", pressed || unsafe || overdue),
    lock: switched(`/desk/api/${lock}`, "Locking", view.locked && "They are locked."),
    execution: switched("/desk/api/operating-mode/execution", "Changing", !programming && "That is the mode."),
    programming: switched("/desk/api/operating-mode/programming", "Changing", programming && "That is the mode."),
    activate: {
      run: withToken("POST", `${TOKEN}/fci`), doing: "Activating", already: view.fci && "FCI is active.",
      whyNot: control || (programming && "Change to Execution first.") || (awaitsInput(safety) && "Close the safe inputs first."),
    },
    deactivate: {
      run: withToken("DELETE", `${TOKEN}/fci`), doing: "Deactivating", already: !view.fci && "FCI is inactive.",
      whyNot: control,
    },
    spine_on: switched("/api/spine/power:on", "Switching on", view.spine_powered && "It has power.", pressed),
    spine_off: switched("/api/spine/power:off", "Switching off", !view.spine_powered && "It has no power."),
    tool_on: switched(`${power}:on`, "Switching on", view.tool_powered && "It has power.", pressed),
    tool_off: switched(`${power}:off`, "Switching off", !view.tool_powered && "It has no power."),
    self_test: switched(
      "/admin/api/safety/td2-tests/execute", "Starting",
      view.self_test === "Running" && "It is running.", moving || paused,
    ),
    configure: { run: configure, doing: "Applying", done: "Applied.", whyNot: control || moving },
    start_recovery: {
      ...switched(`/desk/api/${unlock}`, "Opening", !closed && "They are open.", pressed || overdue),
      shown: guiding,
    },
    guide_back: {
      run: simulate({ guide_back: true }), doing: "Guiding", shown: guiding,
      whyNot: control || closed || paused,
    },
    confirm: switched(
      isPanda ? acknowledge : "/api/safety/recovery:confirm", "Confirming", false,
      closed || (stop?.obstacle && sentence(stop.obstacle)),
    ),
    press_stop: {
      run: simulate({ emergency_stop: true }), doing: "Pressing", already: pressed && "It is pressed.",
    },
    release_stop: {
      run: simulate({ emergency_stop: false }), doing: "Releasing", already: !pressed && "It is not pressed.",
    },
    close_inputs: {
      run: simulate({ safe_inputs: Object.fromEntries(safety.open_inputs.map((name) => [name, true])) }),
      doing: "Closing", shown: safety.open_inputs.length > 0,
    },
    log_out: { run: logOut, doing: "Logging out", whyNot: (holds || waits) && "To log out, give up control first." },
  };
}

function controlState({ holder, waiting, force_left, fci, fci_ends_with_token }) {
  if (!holder) return "Nobody has it.";
  const parts = [isOurs(holder) ? "This page has it." : `${nameOf(holder)} has it.`];
  const asker = waiting && (isOurs(waiting) ? "This page" : nameOf(waiting));
  if (force_left !== null) {
    parts.push(`${asker} takes it by force if the circle button is pressed within ${Math.ceil(force_left)} s.`);
  } else if (waiting) parts.push(`${asker} has asked for it, and gets it once it is released.`);
  if (fci && fci_ends_with_token) parts.push("FCI ends when control passes on.");
  return parts.join(" ");
}

function testState({ self_test, self_test_remaining, paused }) {
  if (self_test === "Running") return paused ? "It goes on when the simulation is resumed." : "Running…";
  if (self_test === "Elapsed") return "Overdue, which keeps the brakes locked.";
  const minutes = Math.ceil(self_test_remaining / 60);
  return `Due in ${Math.floor(minutes / 60)} h ${minutes % 60} min of robot time.`;
}

// The text of each section, by its id. A section without one is hidden.
export function states(view, kind, tool) {
  const { safety } = view, power = (on) => (on ? "On." : "Off.");
  const inputs = safety.open_inputs.length ? ` Open safe inputs: ${inputsOf(safety)}.` : "";
  return {
    safety: safety.stop && sentence(safety.stop.cause),
    control: controlState(view),
    brakes: view.locked ? "Locked." : "Unlocked.",
    mode: view.mode === "Execution" ? "Execution, for programs." : "Programming, for guiding by hand.",
    fci: view.fci ? "Active." : "Inactive, so programs cannot connect.",
    spine: kind === "base" && power(view.spine_powered),
    power: view.robot.has_tool && power(view.tool_powered),
    test: testState(view),
    tool,
    person: `The emergency stop is ${safety.emergency_stop ? "pressed" : "released"}.${inputs}`,
  };
}

// The first thing that keeps a program from moving the robot, and the button that comes next, if there is one.
export function summary(view, kind, host) {
  const { safety, robot } = view, stop = safety.stop;
  const recovery = !stop?.needs_guiding ? "confirm" : isOpenForGuiding(view) ? "guide_back" : "start_recovery";
  const [, cause, next] = [
    [safety.emergency_stop, "the emergency stop is pressed", "release_stop"],
    [awaitsInput(safety), `a safe input is open (${inputsOf(safety)})`, "close_inputs"],
    [view.self_test === "Running", "the self-test is running"],
    [view.self_test === "Elapsed", "the self-test is overdue", "self_test"],
    [stop, "the safety system has stopped the robot", recovery],
    [view.locked, "the brakes are locked", "unlock"],
    [view.mode !== "Execution", "the mode is Programming", "execution"],
    [!view.fci, "FCI is inactive", "activate"],
    [view.not_ready, view.not_ready],
    [robot.mode === "UserStopped", "the user stop is pressed. Release it in the console, or over the control API"],
    [robot.mode === "Reflex", "a reflex has stopped the robot. A program's error recovery clears it, as does the console"],
    [robot.mode === "Guiding", "the robot is being guided"],
    [view.paused, "the simulation is paused"],
    [kind === "base" && !view.spine_powered, "the spine has no power", "spine_on"],
    [robot.has_tool && !view.tool_powered, "the gripper has no power", "tool_on"],
  ].find(([applies]) => applies) ?? [];
  if (cause) {
    const needsControl = next && !["release_stop", "close_inputs"].includes(next) && !isOurs(view.holder);
    const take = !isOurs(view.waiting) ? "take" : view.force_left === null ? undefined : "circle";
    return { text: `Not ready: ${cause}.`, next: needsControl ? take : next };
  }
  const example = kind === "base" ? "" : ` Try: python examples/move_arm.py ${host}`;
  return { ready: true, text: robot.moving ? "A program is moving the robot." : `Ready for programs at ${host}.${example}` };
}
