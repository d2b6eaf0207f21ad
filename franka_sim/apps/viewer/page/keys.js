// The keys of teleoperation. None of them reaches viser, which would fly the camera with them.

const FLYING = /^(Key[WASDQE]|Arrow)/, RENEW = 100; // ms; the server lets go of keys that are not renewed

export function keyboard(send) {
  let keys = [];
  const held = new Set();
  const tell = (role = "") => send({ do: "keys", held: [...held], role });

  function letGo() {
    if (!held.size) return;
    held.clear();
    tell();
  }

  function onKey(event) {
    const key = keys.find(({ code }) => code === event.code);
    if (event.type === "keyup") return held.delete(key?.drives) && tell();
    if (event.target.matches?.("input:not([type=checkbox])") || event.ctrlKey || event.metaKey || event.altKey) return;
    if (key || FLYING.test(event.code)) event.stopImmediatePropagation();
    if (!key) return;
    event.preventDefault();
    if (event.repeat) return; // so that a key still down from before a reset or a stop does nothing
    if (key.drives) held.add(key.drives);
    tell(key.role);
  }

  setInterval(() => held.size && tell(), RENEW);
  return {
    listenTo(target) {
      for (const type of ["keydown", "keyup"]) target.addEventListener(type, onKey, true);
      target.addEventListener("blur", letGo);
    },
    use(offered) {
      if (!offered.some((key) => key.drives)) held.clear();
      keys = offered;
    },
  };
}
