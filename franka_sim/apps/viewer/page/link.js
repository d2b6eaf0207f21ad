// The console's WebSocket, which comes back by itself. It asks for one view at a time, so a slow browser skips some.

const PROBE_EVERY = 500, PROBE_LASTS = 10000; // ms

export function link({ onView, onRefused, onDown }) {
  let socket = null, probing = false, asked = 0, count = 0;

  // Browsers delay a WebSocket more after each failure, so a plain request finds out first whether it would open.
  async function probe() {
    if (socket || probing) return;
    probing = true;
    try {
      const answer = await fetch("/alive", { cache: "no-store", signal: AbortSignal.timeout(PROBE_LASTS) });
      if (answer.ok) open();
      else onDown("The server has restarted with another token. Open the address that it has printed.");
    } catch (error) {
      onDown(error.name === "TimeoutError" ? "The server is slow to answer. This page keeps trying."
        : "The server has stopped, or cannot be reached. This page goes live again when it is back.");
    }
    probing = false;
  }

  function askForView() {
    asked = performance.now();
    socket.send(JSON.stringify({ do: "next_view", number: count }));
  }

  function open() {
    socket = new WebSocket(`${location.origin.replace("http", "ws")}/console`);
    count = 0;
    socket.onopen = askForView;
    socket.onmessage = ({ data }) => {
      const message = JSON.parse(data);
      if (message.refused) return onRefused(message.refused);
      const age = performance.now() - asked;
      askForView();
      onView(message, message.handled >= count, age);
    };
    socket.onclose = () => { socket = null; };
  }

  // A worker's timer keeps its pace in a hidden tab.
  const timer = new Blob([`setInterval(() => postMessage(0), ${PROBE_EVERY})`], { type: "text/javascript" });
  new Worker(URL.createObjectURL(timer)).onmessage = probe;
  probe();

  return (request) => {
    if (socket?.readyState !== WebSocket.OPEN) return onRefused("The server has stopped.");
    if (request.do !== "keys") count++; // held keys come so often that no view would ever be current
    socket.send(JSON.stringify({ ...request, number: count }));
  };
}
