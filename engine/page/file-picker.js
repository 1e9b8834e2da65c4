// `showOpenFilePicker`, whose dialog the protocol can only cancel. During an upload it is made to use
// a file input. This runs in the page's own world.

/** Returns what undoes it. */
function standInForFilePicker() {
  const real = Reflect.get(globalThis, "showOpenFilePicker");
  if (!real) return () => {};
  const handleOf = (/** @type {File} */ file) =>
    Object.create(FileSystemFileHandle.prototype, {
      kind: { value: "file" },
      name: { value: file.name },
      getFile: { value: async () => file },
      queryPermission: { value: async () => "granted" },
      requestPermission: { value: async () => "granted" },
    });
  Reflect.set(globalThis, "showOpenFilePicker", ({ multiple = false } = {}) => {
    const input = Object.assign(document.createElement("input"), { type: "file", multiple });
    return new Promise((chosen) => {
      input.onchange = () => chosen([...(input.files ?? [])].map(handleOf));
      input.click();
    });
  });
  return () => Reflect.set(globalThis, "showOpenFilePicker", real);
}
