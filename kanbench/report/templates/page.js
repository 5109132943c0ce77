"use strict";
// Each rung's part of the page, and its code in each language, was written when the report was. This only shows them.

async function unpack(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

async function copy(text, button) {
  const said = button.parentElement.querySelector("output");
  try {
    await navigator.clipboard.writeText(text);
    said.textContent = `Copied as ${button.value}.`;
  } catch {
    // Browsers keep the clipboard from a page that is served without https.
    const shown = Object.assign(document.createElement("pre"), { textContent: text });
    said.replaceChildren("It is selected below: press Ctrl+C.", shown);
    getSelection().selectAllChildren(shown);
  }
}

async function offerRungs(chooser) {
  const { views, sources } = await unpack(chooser.dataset.rungs);
  const form = chooser.querySelector("form"), view = chooser.querySelector(".rung");
  const rung = () => Number(new FormData(form).get("rung"));
  views[rung()] = view.innerHTML;
  form.addEventListener("change", () => {
    // Whoever is looking at the plots goes on looking at them, though the equation above changes its length.
    const headings = () => [...view.querySelectorAll("h3")];
    const above = headings().findLast((heading) => heading.getBoundingClientRect().top < innerHeight / 3);
    const top = above?.getBoundingClientRect().top;
    view.innerHTML = views[rung()];
    const same = above && headings().find((heading) => heading.textContent === above.textContent);
    if (same) scrollBy(0, same.getBoundingClientRect().top - top);
  });
  view.addEventListener("click", ({ target }) => {
    if (target.matches(".copy button")) copy(sources[target.value][rung()], target);
  });
  form.hidden = views.length < 2;
  chooser.classList.add("live");
}

document.querySelectorAll(".chooser").forEach(offerRungs);

// For browsers whose style sheets cannot unfold
addEventListener("beforeprint", () => {
  const folded = document.querySelectorAll("details:not([open])");
  folded.forEach((part) => (part.open = true));
  addEventListener("afterprint", () => folded.forEach((part) => (part.open = false)), { once: true });
});
