// Whether the page reacted to input that has no result of its own, such as a drag or a shortcut.

const REACTION_EVENTS = ["keydown", "keypress", "drop", "input", "scroll"];
/** A refused item may glide back to its place for this long. */
const GLIDE_MS = 1000;

/** @type {{observer: MutationObserver, events: Event[], isMutated: boolean, before: string, selection: string} | null} */
let reaction = null;

/** All that a page shows, less what a drag changes only while it lasts. */
function pageSignature() {
  const markup = allScopes().map((scope) =>
    scope instanceof ShadowRoot ? scope.innerHTML : rootElement()?.outerHTML,
  );
  const values = queryEverywhere("input, textarea").map(
    (field) => /** @type {HTMLInputElement} */ (field).value,
  );
  return [...markup, ...values]
    .join("\n")
    .replace(/ (style="[^"]*"|class=""|draggable="false")/g, "");
}

/** @param {Event} event */
function noteEvent(event) {
  reaction?.events.push(event);
}

function watchReaction() {
  reaction?.observer.disconnect();
  const observer = new MutationObserver(() => reaction && (reaction.isMutated = true));
  for (const scope of allScopes())
    observer.observe(scope, {
      subtree: true,
      childList: true,
      attributes: true,
      characterData: true,
    });
  for (const type of REACTION_EVENTS) addEventListener(type, noteEvent, true);
  reaction = {
    observer,
    events: [],
    isMutated: false,
    before: pageSignature(),
    selection: String(getSelection()),
  };
}

function endReaction() {
  if (!reaction) return { is_changed: true };
  const { observer, events, isMutated, before, selection } = reaction;
  reaction = null;
  observer.disconnect();
  const shows = (/** @type {Event} */ event) =>
    event.type !== "drop" && (event.defaultPrevented || !event.type.startsWith("key"));
  return {
    is_changed: pageSignature() !== before,
    is_stirred: isMutated || String(getSelection()) !== selection || events.some(shows),
    has_drop: events.some((event) => event.type === "drop"),
    has_canvas: queryEverywhere("canvas").some(isPresent),
  };
}

/** @type {{element: Element, x: number, y: number} | null} */
let dragged = null;

/** Where it is, whatever has been scrolled. @param {Element} element */
function placeOf(element) {
  const scrolled = (/** @type {"scrollLeft" | "scrollTop"} */ side) =>
    selfAndAncestors(element)
      .slice(1)
      .reduce((sum, at) => sum + inherited(at, side), 0);
  const { x, y } = dom.rect(element);
  return { x: x + scrolled("scrollLeft"), y: y + scrolled("scrollTop") };
}

/**
 * Sortable lists swap only once the pointer has passed an item's middle. Says how far beyond the
 * destination's middle to go.
 * @param {number} sourceId
 * @param {number | null} destinationId
 * @returns {Point}
 */
function beginDrag(sourceId, destinationId) {
  const source = elementOf(sourceId);
  const destination = destinationId === null ? null : elementOf(destinationId);
  dragged = source && { element: source, ...placeOf(source) };
  if (!source || !destination) return { x: 0, y: 0 };
  for (const item of selfAndAncestors(destination).slice(0, 3)) {
    const own = selfAndAncestors(source).find(
      (at) => at !== item && flatParent(at) === flatParent(item),
    );
    if (!own || dom.tag(own) !== dom.tag(item) || getComputedStyle(own).position === "absolute")
      continue;
    const [from, to, aimed] = [own, item, destination].map(dom.rect);
    if (Math.abs(Math.log((from.width * from.height) / (to.width * to.height))) > 1.2) continue;
    const beyond = (/** @type {"x" | "y"} */ axis, /** @type {number} */ size) => {
      const way = Math.round(to[axis] - from[axis]);
      return way && centreOf(to)[axis] - centreOf(aimed)[axis] + Math.sign(way) * size * 0.3;
    };
    return { x: beyond("x", to.width), y: beyond("y", to.height) };
  }
  return { x: 0, y: 0 };
}

/** Whether the dragged element has come to rest in another place. */
async function hasDraggedMoved() {
  if (!dragged) return false;
  const { element, x, y } = dragged;
  dragged = null;
  const until = performance.now() + GLIDE_MS;
  await settle(1);
  while (inDocument(element) && !(await isStill(element)) && performance.now() < until)
    await nextFrames(1);
  return inDocument(element) && Math.hypot(placeOf(element).x - x, placeOf(element).y - y) > 0.5;
}

/** Whether the element lets files be dropped on it. @param {Target} target */
function takesFiles(target) {
  return withTarget(target, (element) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([], "file"));
    const send = (/** @type {string} */ type) =>
      element.dispatchEvent(
        new DragEvent(type, { dataTransfer, bubbles: true, cancelable: true, composed: true }),
      );
    send("dragenter");
    const takes_files = !send("dragover");
    send("dragleave");
    return { takes_files };
  });
}
