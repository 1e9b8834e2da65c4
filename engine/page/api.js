// What the host calls, and the little that runs at document start.
//
// The files named in order.txt are joined, in that order, inside one function, and run in an
// isolated world of every frame. They answer questions about their own document; the host owns
// deadlines, retries, real input and the joining of frames. The shapes of the answers are in
// types.d.ts.

/**
 * Half a surrogate pair would make the whole protocol message unreadable to the host.
 * @param {unknown} value
 * @returns {unknown}
 */
function wellFormed(value) {
  if (typeof value === "string") return value.toWellFormed();
  if (Array.isArray(value)) return value.map(wellFormed);
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, member]) => [key, wellFormed(member)]),
  );
}

/** @param {(...args: any[]) => unknown} answer */
function forHost(answer) {
  return (/** @type {unknown[]} */ ...args) => {
    const result = answer(...args);
    return result instanceof Promise ? result.then(wellFormed) : wellFormed(result);
  };
}

watchPasswords(document);
addEventListener("input", noteTyping, true);
addEventListener("beforeinput", selectAgain, true);
listenForGestures();
listenForEntries();
listenForSubmits();
listenForLeftFields();

Reflect.set(globalThis, "sakshi", {
  adoptRoot,
  closedRoots,
  adoptListeners,
  adoptFrame,
  framePath: forHost(framePath),
  frameAt: forHost(frameAt),
  frameShown,
  address: () => location.href,
  node: elementOf,
  snapshot: () => backdropFade()?.then(takeSnapshot) ?? takeSnapshot(),
  resolve: forHost(resolveTarget),
  aim: forHost(aim),
  shield,
  landed: forHost(landed),
  throughFrame: forHost(throughFrame),
  boxThroughFrame: forHost(boxThroughFrame),
  beginFill: forHost(beginFill),
  endFill: forHost(endFill),
  stillKept: forHost(stillKept),
  beginCode: forHost(beginCode),
  statusOf,
  beginKeys,
  selectForKeys,
  afterKey,
  pasteIntoEditor,
  editorHolds,
  selectText: forHost(selectText),
  watchReaction,
  endReaction,
  beginDrag,
  hasDraggedMoved,
  takesFiles: forHost(takesFiles),
  handToOperator,
  stopWatchingEntries,
  pasteText,
  focusedPicker: forHost(focusedPicker),
  chooseInPicker,
  typedValue: forHost(typedValue),
  select: forHost(selectOptions),
  checked: forHost(readChecked),
  checkedNow,
  focus: forHost(focusTarget),
  scroll: forHost(scrollTarget),
  box: forHost(boxOfTarget),
  fileInput: forHost(findFileInput),
  probe: forHost(probe),
  text: forHost(shownText),
  elementText: forHost(elementText),
  quiet,
  settle,
  source: forHost(sourceOf),
  textLayout: forHost(textLayout),
  forms: forHost(listForms),
  submission: forHost(submissionOf),
  tokens: forHost(listTokens),
  addFrame,
  clearSession,
  exportStorage,
  importStorage: forHost(importStorage),
});
