// Where the page shows which text, so that a credential in a picture of it can be covered later.

/** A word that may be a credential, and so gets boxes of its own rather than its paragraph's. */
const UNUSUAL_WORD = /(?=\S{0,40}[^\p{L}\s.,:;!?()'"])\S{6,}|\S{15,}/gu;
/** The rest of a text with more such words than this is one piece. */
const MAX_WORDS_OF_A_TEXT = 2000;
/** @type {TextPiece} */
const LINE_BREAK = { text: "\n", boxes: [] };

/**
 * @param {Iterable<DOMRect>} rects
 * @param {DOMRect} area
 * @returns {Rectangle[]} Those that reach into the area, measured from its corner.
 */
function boxesWithin(rects, area) {
  return [...rects]
    .filter((rect) => hasArea(overlap(rect, area)))
    .map(({ x, y, width, height }) => [x - area.x, y - area.y, width, height]);
}

/**
 * @param {Text} node
 * @param {DOMRect} area
 * @returns {TextPiece[]}
 */
function piecesOfText(node, area) {
  const range = new Range();
  range.selectNodeContents(node);
  if (!boxesWithin(range.getClientRects(), area).length) return [];
  const edges = [0];
  for (const word of node.data.matchAll(UNUSUAL_WORD)) {
    if (edges.push(word.index, word.index + word[0].length) > 2 * MAX_WORDS_OF_A_TEXT) break;
  }
  edges.push(node.length);
  const pieces = edges.slice(1).map((end, index) => {
    range.setStart(node, edges[index]);
    range.setEnd(node, end);
    const text = node.data.slice(edges[index], end);
    return { text, boxes: boxesWithin(range.getClientRects(), area) };
  });
  // A value may begin or end just outside the picture.
  const isNearPicture = (/** @type {number} */ index) =>
    pieces.slice(Math.max(index - 4, 0), index + 5).some((piece) => piece.boxes.length);
  return pieces.filter((piece, index) => piece.text && isNearPicture(index));
}

/**
 * What a form field shows, which is in no text node. A password's own characters are never read.
 * @param {Element} element
 * @returns {Omit<TextPiece, "boxes"> | null}
 */
function textOfField(element) {
  if (element instanceof HTMLSelectElement) {
    const isList = element.size > 1 || element.multiple;
    const options = isList ? element.options : element.selectedOptions;
    return { text: [...options].map((option) => option.label).join("\n") };
  }
  if (!(element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement)) return null;
  if (isPassword(element) && element.value) {
    return element.type === "password" ? { text: "" } : { text: "", field: "password" };
  }
  if (element instanceof HTMLInputElement && isNativeToggle(element)) return { text: "" };
  return { text: element.value || element.placeholder, field: "text" };
}

/**
 * @param {HTMLElement} owner
 * @param {DOMRect} area
 * @returns {FramePlacement}
 */
function placementOfFrame(owner, area) {
  const { a, b, c, d } = screenDistortion(owner);
  const corner = outerPoint(owner, { x: 0, y: 0 });
  return {
    id: [...frameOwners].find(([, known]) => known.deref() === owner)?.[0] ?? null,
    boxes: boxesWithin([dom.rect(owner)], area),
    matrix: [a, b, c, d, corner.x - area.x, corner.y - area.y],
  };
}

/**
 * @param {(Point & {width: number, height: number}) | null} clip
 *   In the page; null for the viewport.
 * @returns {TextLayout}
 */
function textLayout(clip) {
  const area = clip
    ? new DOMRect(clip.x - scrollX, clip.y - scrollY, clip.width, clip.height)
    : new DOMRect(0, 0, innerWidth, innerHeight);
  /** @type {TextLayout} */
  const layout = { width: area.width, pieces: [], frames: [] };
  const breakLine = () => {
    if (layout.pieces.at(-1) !== LINE_BREAK) layout.pieces.push(LINE_BREAK);
  };
  const root = rootElement();
  if (!root) return layout;
  walk(root, false, {
    enter(element) {
      const { display } = getComputedStyle(element);
      if (display === "none") return null;
      const field = textOfField(element);
      const isFrame = element instanceof HTMLIFrameElement || element instanceof HTMLFrameElement;
      const isBlock = field !== null || !isInline(display);
      if (isBlock) breakLine();
      if (!field && !isFrame) return isBlock;
      const boxes = boxesWithin([dom.rect(element)], area);
      if (boxes.length && field) layout.pieces.push({ ...field, boxes }, LINE_BREAK);
      if (boxes.length && isFrame) layout.frames.push(placementOfFrame(element, area));
      return null;
    },
    text(node) {
      for (const piece of piecesOfText(node, area)) layout.pieces.push(piece);
    },
    leave(_element, isBlock) {
      if (isBlock) breakLine();
    },
  });
  return layout;
}
