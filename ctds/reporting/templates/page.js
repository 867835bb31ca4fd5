"use strict";

function element(name, attributes, text) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.textContent = text ?? "";
  return made;
}

// A chart is SVG already. Photographs are laid out as on the page, with their titles as text.
function toSvg(drawing) {
  if (!drawing.matches(".tiles")) return drawing.querySelector("img").src;
  const frame = drawing.getBoundingClientRect();
  const svg = element("svg", { "font-family": "Arial, sans-serif", "font-size": 13 });
  let right = 0, bottom = 0;
  for (const part of drawing.querySelectorAll("img, b")) {
    const box = part.getBoundingClientRect();
    if (!box.width) continue;
    const x = box.x - frame.x, y = box.y - frame.y;
    if (part.matches("b")) {
      svg.append(element("text", { x, y: y + 13 }, part.textContent));
    } else {
      const image = element("image", { x, y, width: box.width, height: box.height });
      image.setAttributeNS("http://www.w3.org/1999/xlink", "xlink:href", part.src);
      svg.append(image);
    }
    right = Math.max(right, x + box.width);
    bottom = Math.max(bottom, y + box.height);
  }
  svg.setAttribute("viewBox", `0 0 ${right} ${bottom}`);
  return URL.createObjectURL(new Blob([new XMLSerializer().serializeToString(svg)], { type: "image/svg+xml" }));
}

document.addEventListener("click", ({ target }) => {
  target.closest(".photo")?.classList.toggle("large");
  if (target.matches(".save")) {
    const figure = target.closest("figure");
    const href = toSvg(figure.querySelector(".drawing"));
    Object.assign(document.createElement("a"), { href, download: `${figure.dataset.name}.svg` }).click();
  }
  if (target.matches("#copy")) {
    const text = document.getElementById("methods-text");
    getSelection().selectAllChildren(text);
    // Where the browser withholds the clipboard, the text stays selected for Ctrl+C.
    navigator.clipboard?.writeText(text.innerText).then(() => (target.textContent = "Copied"), () => {});
  }
});

document.addEventListener("keydown", ({ key, target, ctrlKey, metaKey }) => {
  if (key === "Escape") document.querySelector(".large")?.classList.remove("large");
  if (key === "Enter" && target.matches(".photo")) target.click();
  if (key.toLowerCase() === "o" && !ctrlKey && !metaKey) document.getElementById("overlay")?.click();
});
