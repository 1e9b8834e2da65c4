// Ways to wait that also end in hidden frames and in frames that may run no script.

/** A frame that has not come by now is not coming: hidden and off-screen documents get none. */
const FRAME_PATIENCE_MS = 50;

/**
 * Not setTimeout, which never fires in a sandbox without `allow-scripts`, even for this world.
 * @param {number} ms
 * @returns {Promise<unknown>}
 */
function delay(ms) {
  return scheduler.postTask(() => {}, { delay: Math.max(0, Math.ceil(ms)) });
}

/**
 * Lets the tasks that are already queued run, the page's zero-delay timers among them.
 * @returns {Promise<unknown>}
 */
function nextTask() {
  const timersRun = !inherited(document, "hidden") && matchMedia("(scripting: enabled)").matches;
  if (timersRun) return new Promise((done) => setTimeout(done));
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
