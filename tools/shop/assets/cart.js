const token = document.querySelector('meta[name="csrf-token"]')?.getAttribute("content") ?? "";

for (const button of document.querySelectorAll("[data-product]")) {
  button.addEventListener("click", async () => {
    const response = await fetch("/api/cart", {
      method: "POST",
      headers: { "Content-Type": "application/json", "X-CSRF-Token": token },
      body: JSON.stringify({ product: Number(button.getAttribute("data-product")) }),
    });
    const added = response.ok && !response.redirected;
    document
      .querySelector("#cart")
      ?.replaceChildren(added ? (await response.json()).summary : "That was not added.");
  });
}
