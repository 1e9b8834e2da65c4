// The clock of a page that is played back. This runs in the page's own world, and in its workers.

/** A second call adds to the first. @param {number} offsetMs */
function shiftClock(offsetMs) {
  const Earlier = Date;
  const now = () => Earlier.now() + offsetMs;
  globalThis.Date = new Proxy(Earlier, {
    apply: () => new Earlier(now()).toString(),
    construct: (target, given, made) =>
      Reflect.construct(target, given.length > 0 ? given : [now()], made),
    get: (target, name) => (name === "now" ? now : Reflect.get(target, name)),
  });
  Earlier.prototype.constructor = Date;
}
