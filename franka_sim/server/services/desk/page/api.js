// Requests to Desk, the session and control token that they carry, and refusals in the page's words.

const PATIENCE = 30_000; // ms
export const NO_ANSWER = "The server has stopped, or cannot be reached.";
const WORDS = {
  Unauthorized: "The login has ended, perhaps because the server has restarted. Log in again.",
  MissingControlToken: "Take control first.",
  ControlTokenUnknown: "This page no longer has control.",
  SafetyError: "Confirm the safety stop first.",
  EmergencyStopPressed: "Release the emergency stop first.",
  SelfTestsElapsed: "Run the self-test first.",
  NotInExecutionMode: "Change to Execution first.",
  MotionRunning: "A program is moving the robot. Wait for it to end.",
  NoSuchRecovery: "The safety stop is over already.",
  Busy: "The server is busy. Try again.",
};

export class Refusal extends Error {
  constructor(words, code = "") {
    super(words);
    this.code = code;
  }
}

// A value that outlasts a reload, and that this browser's tabs share. Where storage is forbidden, it lasts as the page.
function kept(name) {
  let fallback = null;
  return {
    get() {
      try { return JSON.parse(localStorage.getItem(name)) ?? fallback; } catch { return fallback; }
    },
    set(value) {
      fallback = null;
      try { localStorage.setItem(name, JSON.stringify(value)); } catch { fallback = value; }
    },
  };
}

export const session = kept("franka-sim-desk-session"); // { user, key }
export const token = kept("franka-sim-desk-token"); // { id, token }

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1).replace(/\.?$/, ".");

// Returns the answer's JSON or text, or throws a Refusal.
export async function call(method, path, body) {
  const headers = { Authorization: session.get()?.key ?? "", "X-Control-Token": token.get()?.token ?? "" };
  let answer, content;
  try {
    const signal = AbortSignal.timeout(PATIENCE);
    answer = await fetch(path, { method, headers, body: JSON.stringify(body), cache: "no-store", signal });
    content = await (answer.headers.get("Content-Type")?.includes("json") ? answer.json() : answer.text());
  } catch {
    throw new Refusal(NO_ANSWER);
  }
  if (answer.ok) return content;
  const { code, message = "the server has failed, and its log says why" } = content;
  throw new Refusal(WORDS[code] ?? sentence(message), code);
}

export async function logIn(user, password) {
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(`${password}#${user}@franka`));
  try {
    const key = await call("POST", "/admin/api/login", { login: user, password: btoa(new Uint8Array(digest).join()) });
    session.set({ user, key });
  } catch (refusal) {
    throw refusal.code === "Unauthorized" ? new Refusal("The user or the password is wrong.") : refusal;
  }
}
