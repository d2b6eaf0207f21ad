// The console's WebSocket, which comes back by itself.

const PROBE_EVERY = 500, SILENT_AFTER = 5000; // ms

export function link({ onView, onRefused, onDown }) {
  let socket = null, probing = false, heard = 0, count = 0;

  // Browsers delay a WebSocket more after each failure, so a plain request finds out first whether it would open.
  async function probe() {
    if (socket?.readyState === WebSocket.OPEN && Date.now() > heard + SILENT_AFTER) {
      onDown("The server does not answer. What you see is old.");
    }
    if (socket || probing) return;
    probing = true;
    try {
      const answer = await fetch("/alive", { cache: "no-store", signal: AbortSignal.timeout(3000) });
      if (answer.ok) open();
      else onDown("The server has restarted with another token. Open the address that it has printed.");
    } catch {
      onDown("The server has stopped, or cannot be reached. This page goes live again when it is back.");
    }
    probing = false;
  }

  function open() {
    socket = new WebSocket(`${location.origin.replace("http", "ws")}/console`);
    heard = Date.now();
    count = 0;
    socket.onmessage = ({ data }) => {
      const message = JSON.parse(data);
      heard = Date.now();
      if (message.refused) onRefused(message.refused);
      else onView(message, message.handled >= count);
    };
    socket.onclose = () => { socket = null; };
  }

  // A worker's timer keeps its pace in a hidden tab.
  const timer = new Blob([`setInterval(() => postMessage(0), ${PROBE_EVERY})`], { type: "text/javascript" });
  new Worker(URL.createObjectURL(timer)).onmessage = probe;
  probe();

  return (request) => {
    if (socket?.readyState === WebSocket.OPEN) socket.send(JSON.stringify({ ...request, number: ++count }));
    else onRefused("The server has stopped.");
  };
}
