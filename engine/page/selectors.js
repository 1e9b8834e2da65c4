// CSS selectors: matching them across shadow roots, and writing one that will outlast a reload.

const SHADOW_STEP = " >>> ";
/** A longer path no longer helps, and would strain the selector engine. */
const PATH_STEPS = 48;
/** Counters, hashes and the ids that frameworks make up anew on each load. */
const GENERATED_ID = new RegExp(
  String.raw`\d{3}|[\da-f]{8}|[:«»]|^_r_|^\d|` +
    String.raw`^(mui|radix|headlessui|react|rc|ember|ext|mat|cdk|ng|el|v|yui)[-_]?.*\d`,
  "i",
);
const ANCHOR_ATTRIBUTES = ["data-testid", "data-test", "data-cy", "name"];

/**
 * Matches a path written by `cssPath`, each part in its own scope. Throws on bad syntax.
 * @param {string} path
 */
function matchPath(path) {
  const [first, ...rest] = path.split(SHADOW_STEP);
  return rest.reduce(
    (hosts, part) => hosts.map(shadowOf).flatMap((root) => (root ? queryAll(root, part) : [])),
    queryAll(document, first),
  );
}

/**
 * @param {string} selector
 * @param {(selector: string) => Element[]} [match]
 * @returns {Element[] | Obstacle}
 */
function matchSelector(
  selector,
  match = selector.includes(SHADOW_STEP) ? matchPath : queryEverywhere,
) {
  try {
    return match(selector);
  } catch (error) {
    if (!(error instanceof DOMException)) throw error;
    return obstacle("invalid_argument", `${quote(selector)} is not a valid CSS selector.`);
  }
}

/** @param {Element} element */
function cssPath(element) {
  const parts = [];
  for (let at = /** @type {Element | null} */ (element); at;) {
    const scope = scopeOf(at);
    parts.unshift(pathInScope(at, scope));
    at = scope instanceof ShadowRoot ? scope.host : null;
  }
  return parts.join(SHADOW_STEP);
}

/**
 * @param {Element} element
 * @param {Document | ShadowRoot} scope
 */
function pathInScope(element, scope) {
  const steps = [];
  for (let at = element; steps.length < PATH_STEPS;) {
    const anchor = anchorsOf(at).find((selector) => {
      const matches = queryAll(scope, selector);
      return matches.length === 1 && matches[0] === at;
    });
    steps.unshift(anchor ?? positionStep(at));
    const parent = dom.parent(at);
    if (!anchor && parent instanceof ShadowRoot) steps.unshift(":host");
    if (anchor || !(parent instanceof Element)) break;
    at = parent;
  }
  return steps.join(" > ");
}

/**
 * Selectors that might single the element out, the most durable first.
 * @param {Element} element
 */
function anchorsOf(element) {
  const tag = CSS.escape(dom.tag(element));
  const test = (/** @type {string} */ name) => {
    const value = dom.attr(element, name);
    const usable = value && !/[\p{Cc}>]/u.test(value);
    return usable ? `[${name}="${value.replace(/["\\]/g, "\\$&")}"]` : "";
  };
  const id = dom.attr(element, "id");
  const anchors = id && !GENERATED_ID.test(id) ? [`#${CSS.escape(id)}`] : [];
  for (const attribute of ANCHOR_ATTRIBUTES.map(test)) if (attribute) anchors.push(tag + attribute);
  if (isNativeToggle(element) && test("name")) anchors.push(tag + test("name") + test("value"));
  if (["body", "main", "form"].includes(tag) || tag.includes("-")) anchors.push(tag);
  return anchors;
}

/** @param {Element} element */
function positionStep(element) {
  const tag = dom.tag(element);
  const parent = dom.parent(element);
  const alike = parent
    ? childrenOf(parent).filter((node) => node instanceof Element && dom.tag(node) === tag)
    : [];
  return CSS.escape(tag) + (alike.length > 1 ? `:nth-of-type(${alike.indexOf(element) + 1})` : "");
}
