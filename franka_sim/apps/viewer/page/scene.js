// The frame in which viser draws the rig. This is the only script that reaches into viser's page.

import { html } from "./dom.js";

const FINGER = 4; // how many times as thick a handle's arrows are to a touch
const ONLY_THE_CANVAS = "body * { visibility: hidden !important } body canvas { visibility: visible !important }";

export const hasWebGl = !!document.createElement("canvas").getContext("webgl2");

export function openScene(frame, { isLive, follows, onLoad }) {
  const viser = () => frame.contentDocument && frame.contentWindow.__viserMutable;
  let rig = null; // the position of a mobile rig, in the world's frame
  let pan = null; // from the rig to the point that the visitor has chosen to look at
  let watched = null;

  function follow() {
    const { cameraControl: control, nodeRefFromName: nodes, requestRender } = viser() ?? {};
    if (!rig || !control || !nodes[""]) return;
    const centre = () => nodes[""].localToWorld(control.getTarget().fromArray(rig));
    if (watched !== control) control.addEventListener("control", () => { pan = control.getTarget().sub(centre()); });
    watched = control;
    const target = pan ? centre().add(pan) : centre();
    if (!follows() || target.distanceTo(control.getTarget()) < 1e-4) return;
    control.moveTo(...target.toArray(), false);
    requestRender();
  }

  // The server sends more once a batch is acknowledged (pace.py).
  function onBatch({ data, target: worker }) {
    if (data.type === "connected") rig = pan = null; // a restarted server may have another rig
    if (data.type !== "message_batch") return;
    worker.postMessage({ type: "send", message: "seen" });
    rig = data.messages.findLast(({ type, name }) => type === "SetPositionMessage" && name === "/rig")?.position ?? rig;
    follow();
  }

  // A handle is drawn over everything, so it must also take the pointer before an object that is nearer.
  function preferHandles(event) {
    const handles = viser()?.nodeRefFromName["/gizmo"], parts = new Set();
    handles?.traverse((part) => {
      parts.add(part);
      const thickness = event.pointerType === "touch" ? FINGER : 1;
      if (part.visible || part.geometry?.type !== "CylinderGeometry") return; // an arrow's unseen target
      part.scale.set(thickness, 1, thickness);
      part.updateMatrixWorld();
    });
    const filter = (hits) => hits.sort((a, b) => parts.has(b.object) - parts.has(a.object));
    const events = viser()?.scene?.__r3f.root.getState().events;
    if (events) events.filter = filter;
  }

  window.prepareScene = (inner) => {
    inner.Worker = class extends inner.Worker {
      constructor(...given) {
        super(...given);
        this.addEventListener("message", onBatch);
      }
    };
  };

  // viser reconnects only while it believes that it has the focus.
  const wake = () => frame.contentWindow.dispatchEvent(new Event("focus"));
  frame.onload = () => {
    if (!frame.contentDocument) return;
    frame.contentDocument.hasFocus = isLive;
    frame.contentDocument.head.append(html("style", {}, ONLY_THE_CANVAS));
    for (const type of ["pointermove", "pointerdown"]) frame.contentWindow.addEventListener(type, preferHandles, true);
    onLoad(frame.contentWindow);
    wake();
  };
  if (hasWebGl) frame.src = "/scene/";
  setInterval(follow, 500); // viser sets its first camera some time after the first batch

  return {
    isLoaded: () => !!viser()?.nodeRefFromName["/floor"],
    wake: () => frame.contentDocument && wake(),
    recentre() {
      pan = null;
      follow();
    },
  };
}
