// The inset with the chosen camera's image. Its caption says when the server is slow to draw.

const FRAME_EVERY = 100, RETRY_AFTER = 2000, SLOW_AFTER = 2000; // ms

export function watchCamera(figure, select, isLive) {
  const [image, caption] = figure.children;
  let name = "", problem = "", since = 0, request = null;

  function showCaption() {
    const wanted = isLive() && !document.hidden ? select.value : "";
    if (name !== wanted) {
      name = wanted;
      problem = "";
      since = performance.now();
      image.hidden = true;
      request?.abort();
    }
    const waited = performance.now() - since, seconds = `${Math.floor(waited / 1000)} s`;
    const text = problem || (image.hidden ? `Starting the camera ${name}… ${seconds}`
      : waited > SLOW_AFTER ? `${name}, ${seconds} old` : name);
    if (caption.textContent !== text) caption.textContent = text;
    figure.hidden = !name;
  }

  // Returns the ms until the next request.
  async function fetchFrame() {
    request = new AbortController();
    const answer = await fetch(`/camera/${encodeURIComponent(name)}`, { cache: "no-store", signal: request.signal });
    const body = await answer.blob();
    if (answer.status === 202) return 0; // the server is still drawing
    problem = answer.ok ? "" : await body.text();
    since = performance.now();
    image.hidden = !answer.ok;
    if (!answer.ok) return RETRY_AFTER;
    URL.revokeObjectURL(image.src);
    image.src = URL.createObjectURL(body);
    return FRAME_EVERY;
  }

  async function loop() {
    const pause = name ? await fetchFrame().catch(() => FRAME_EVERY) : FRAME_EVERY;
    showCaption();
    setTimeout(loop, pause);
  }

  select.onchange = showCaption;
  setInterval(showCaption, 500);
  loop();
}
