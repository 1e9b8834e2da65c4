// A playback: the recorded application in the live view, and what the record could not answer.

/** @param {PlaybackView} playback */
function showPlayback({ user, trace, step, time, differs, misses, inexact, remarks }) {
  const identity = user ? `as ${user}` : "as no known user";
  document.title = `RECORDING · ${identity} · Sakshi`;
  showMessage("title", `Recording of ${trace}`);
  showMessage("period", `After ${step} · ${formatMoment(time)} UTC`);
  showMessage("live-title", `RECORDING, ${identity}. This is not the live site.`);
  showMessage(
    "caveat",
    differs ? "Some steps went otherwise than they were recorded, as the terminal shows." : "",
  );
  showMessage("remarks-title", `Not in the recording: ${misses}. Answered inexactly: ${inexact}.`);
  const lines = remarks.map(({ is_miss, text }) =>
    make("p", "", badge(is_miss ? "miss" : "inexact", is_miss ? "bad" : "warn"), " ", text),
  );
  updateChildren(byId("remarks"), ...lines);
}

async function followPlayback() {
  startLiveView();
  for (;;) {
    try {
      /** @type {PlaybackView} */
      const playback = await fetchJson(`live/${liveView?.number ?? 0}`);
      showMessage("trouble", "");
      showPlayback(playback);
      await showLive(playback.view);
    } catch (error) {
      showMessage("trouble", causeOf(error));
      await pause(RETRY_PAUSE_MS);
    }
  }
}
