// The keys of teleoperation, each with a button for a finger or a mouse. None of them reaches viser,
// which would fly the camera with them.

import { html, render } from "./dom.js";

const FLYING = /^(Key[WASDQE]|Arrow)/, RENEW = 100; // ms; the server lets go of keys that are not renewed

export function keyboard(send, pad) {
  let keys = [];
  const held = new Set();
  const tell = (role = "") => send({ do: "keys", held: [...held], role });

  function letGo() {
    if (!held.size) return;
    held.clear();
    tell();
  }

  function press({ drives, role }) {
    if (drives) held.add(drives);
    tell(role);
  }

  const release = (key) => held.delete(key?.drives) && tell();

  // A button that drives acts while it is held. A gripper's acts on a click, so that a scroll drops nothing.
  function button(key) {
    const letters = keys.filter(({ meaning }) => meaning === key.meaning).map(({ code }) => html("kbd", {}, code.slice(-1)));
    const node = html("button", key.drives ? { class: "drives" } : {}, ...letters, key.meaning);
    if (!key.drives) return Object.assign(node, { onclick: () => press(key) });
    const isPress = (event) => ["Space", "Enter"].includes(event.code);
    node.onpointerdown = (event) => {
      node.setPointerCapture(event.pointerId);
      if (!event.button) press(key);
    };
    node.onlostpointercapture = node.onblur = () => { release(key); };
    node.onkeydown = (event) => { if (isPress(event) && !event.repeat) press(key); };
    node.onkeyup = (event) => { if (isPress(event)) release(key); };
    node.oncontextmenu = (event) => event.preventDefault(); // a long touch would open the menu
    return node;
  }

  function onKey(event) {
    const key = keys.find(({ code }) => code === event.code);
    if (event.type === "keyup") return release(key);
    if (event.target.matches?.("input:not([type=checkbox])") || event.ctrlKey || event.metaKey || event.altKey) return;
    if (key || FLYING.test(event.code)) event.stopImmediatePropagation();
    if (!key) return;
    event.preventDefault();
    if (event.repeat) return; // so that a key still down from before a reset or a stop does nothing
    press(key);
  }

  setInterval(() => held.size && tell(), RENEW);
  return {
    listenTo(target) {
      for (const type of ["keydown", "keyup"]) target.addEventListener(type, onKey, true);
      target.addEventListener("blur", letGo);
    },
    use(offered) {
      keys = offered;
      render(pad, keys, () => {
        letGo(); // a button that is removed reports no release
        return keys.filter((key) => key === keys.find(({ meaning }) => meaning === key.meaning)).map(button);
      });
    },
  };
}
