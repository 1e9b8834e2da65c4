// Names for controls that have no text, from what the page's author calls their picture.

const ICON_CLASS = new RegExp(
  String.raw`(?:^|\s)(?:fa|bi|mdi|icon|glyphicon|lucide|pi|ti|octicon|codicon)-` +
    String.raw`(?!solid|regular|fw\b|lg\b|sm\b|\dx)([a-z][a-z-]*)`,
);
/** These say how a thing looks, or nothing, and not what it is for. */
const EMPTY_WORDS =
  wordSet(`a absolute action active align base bg block border btn button center clickable
  container css cursor default disabled flex focus full grid group h hidden hover i ic ico icon icons image img
  inline inner item items js justify large lg link m md mini ml mr mt mb mx my ng outline p pl png pointer pr primary
  px py ql relative root rounded sc secondary shadow size sm small span sprite state static svg text tiny transition
  ui w widget wrapper xl xs`);
/** Classes by which a page shows that an icon is switched on. */
const ON_CLASSES = wordSet("active checked on selected");
const SHAPES = wordSet("circle ellipse rect polygon");
const MOST_ICON_PARTS = 8;
const MOST_ICON_WORDS = 4;
const LARGEST_ICON = 96;

/**
 * A hover can change a class or a picture, and must not change a name. So a guess holds until the
 * next snapshot.
 * @type {WeakMap<Element, string>}
 */
let guessedNames = new WeakMap();

function forgetGuessedNames() {
  guessedNames = new WeakMap();
}

/** @param {Element} element */
function iconHint(element) {
  const parts = [element, ...queryAll(element, "*")];
  if (parts.length > MOST_ICON_PARTS + 1) return "";
  for (const part of parts) {
    const icon =
      dom.attr(part, "data-icon") ??
      dom.attr(part, "data-testid")?.match(/^(\w+)Icon$/)?.[1] ??
      dom.attr(part, "class")?.match(ICON_CLASS)?.[1];
    if (icon) return `${collapseSpace(icon)} icon`;
  }
  if (!guessedNames.has(element)) guessedNames.set(element, guessName(element, parts));
  return guessedNames.get(element) ?? "";
}

/** Generated names, such as `css-1x2y3z`, give none. @param {string | null | undefined} name */
function tellingWords(name) {
  const tokens = collapseSpace(name)
    .split(" ")
    .filter((token) => token.length <= 40 && !/[:[/]|^(css|sc|jss)-/.test(token));
  const words = tokens.flatMap((token) =>
    token.replace(/([a-z])([A-Z][a-z])/g, "$1 $2").split(/[^\p{L}\d]+/u),
  );
  const telling = words
    .map((word) => word.toLowerCase())
    .filter((word) => /^\p{L}{2,20}$/u.test(word) && !EMPTY_WORDS.has(word));
  return [...new Set(telling)].slice(0, MOST_ICON_WORDS).join(" ");
}

/** The name of the file, or of the symbol in it, that a part shows. @param {Element} part */
function pictureName(part) {
  const { backgroundImage, content, maskImage } = getComputedStyle(part);
  const styled = /url\("([^"]{1,500})"\)/.exec(content + backgroundImage + maskImage)?.[1];
  const linked =
    dom.tag(part) === "use"
      ? (dom.attr(part, "href") ?? dom.attr(part, "xlink:href"))
      : dom.attr(part, "src");
  const address = linked ?? styled ?? "";
  if (
    /^(data|blob):/.test(address) ||
    (/sprite|icons[_.-]/i.test(address) && !address.includes("#"))
  )
    return "";
  return (
    address.split("#")[1] ??
    address
      .split("?")[0]
      .split("/")
      .at(-1)
      ?.replace(/\.\w+$/, "")
  );
}

/** A swatch or a shape is known by its colour. @param {Element} element */
function colourName(element) {
  if (SHAPES.has(dom.tag(element)))
    return collapseSpace(`${dom.attr(element, "fill") ?? ""} ${dom.tag(element)}`);
  const inline = element instanceof HTMLElement ? inherited(element, "style").backgroundColor : "";
  return collapseSpace(
    dom.attr(element, "data-color") ?? inline.replace(/^(initial|transparent)$/, ""),
  ).slice(0, 40);
}

/** @param {Element} element @param {Element[]} parts The element, and all that it holds. */
function guessName(element, parts) {
  if (
    collapseSpace(dom.text(element)?.replace(PRIVATE_USE, "")) ||
    parts.slice(1).some((part) => CONTROL_ROLES.has(roleOf(part)))
  )
    return "";
  const sources = [
    ...parts.map(pictureName),
    dom.attr(element, "id"),
    ...parts.map((part) => dom.attr(part, "class")),
    dom.attr(element, "name"),
  ];
  // A picture may be called by the one letter that it shows.
  const letter = pictureName(element)?.match(/^\p{L}$/u)?.[0];
  const words = letter ?? sources.map(tellingWords).find(Boolean);
  const state = collapseSpace(dom.attr(element, "class"))
    .split(" ")
    .find((token) => ON_CLASSES.has(token));
  const { width, height } = dom.rect(element);
  const colour = colourName(element);
  const isIcon = words && !colour && Math.max(width, height) <= LARGEST_ICON;
  return [colour, words, isIcon && "icon", words && state && !words.includes(state) && `(${state})`]
    .filter(Boolean)
    .join(" ");
}
