// Ways to wait that also end in hidden frames and in frames that may run no script.

/** A frame that has not come by now is not coming: hidden and off-screen documents get none. */
const FRAME_PATIENCE_MS = 50;

/**
 * A sandbox without `allow-scripts` runs no callbacks, not even this world's, though it settles promises.
 * @returns {boolean}
 */
function callbacksRun() {
  let ran = false;
  const target = new EventTarget();
  target.addEventListener("probe", () => (ran = true));
  target.dispatchEvent(new Event("probe"));
  return ran;
}

/**
 * @param {number} ms
 * @returns {Promise<unknown>}
 */
function delay(ms) {
  if (callbacksRun()) return new Promise((done) => setTimeout(done, ms));
  return Promise.resolve();
}

/**
 * Lets the tasks that are already queued run, the page's zero-delay timers among them.
 * @returns {Promise<unknown>}
 */
function nextTask() {
  if (!inherited(document, "hidden") || !callbacksRun()) return delay(0);
  // A hidden document's timers fire once a second at best; its messages are not throttled.
  return new Promise((done) => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => done(port1.close());
    port2.postMessage(null);
  });
}

/** @param {number} count */
async function nextFrames(count) {
  for (let frame = 0; frame < count; frame++) {
    if (inherited(document, "hidden")) await nextTask();
    else await Promise.race([new Promise(requestAnimationFrame), delay(FRAME_PATIENCE_MS)]);
  }
}

/** @param {number} frames */
async function settle(frames) {
  await nextTask();
  await nextFrames(frames);
}
