// A script's result as JSON. This runs in the page's own world.

/** What JSON has no form for is given one, and not left as `{}`. @this {unknown} */
function resultAsJson() {
  return JSON.stringify(this, (_, value) => {
    if (typeof value === "bigint" || value instanceof RegExp || value instanceof Error)
      return String(value);
    if (value instanceof Map) return Object.fromEntries(value);
    if (value instanceof Set || value instanceof NodeList || value instanceof HTMLCollection)
      return [...value];
    if (value instanceof Element)
      return /** @type {Element} */ (value.cloneNode()).outerHTML.replace(/ value="[^"]*"/, "");
    return typeof value === "string" ? value.toWellFormed() : value;
  });
}
