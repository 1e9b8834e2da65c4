// A link that is for another program, such as `mailto:`, is not followed, and the page stays.

/** What the browser loads itself. `links.rs` has the same list, and records the refusal. */
const OWN_SCHEMES = /^(https?|wss?|about|blob|data|filesystem|javascript|chrome[a-z-]*|devtools):/;

navigation.addEventListener("navigate", (event) => {
  const { url } = event.destination;
  if (OWN_SCHEMES.test(url) || !event.cancelable) return;
  event.preventDefault();
  Reflect.get(globalThis, "tellOfRefusedLink")(url);
});
