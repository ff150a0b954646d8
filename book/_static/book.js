// What the theme lacks on a phone, on paper, and when the site is opened as a file.
(() => {
  const all = (selector) => document.querySelectorAll(selector);

  // Mark whatever is wider than its box, so that the style sheet can say that it scrolls.
  function markScrolling() {
    const boxes = [...all("article :is(div.math, pre, .text_html, .pst-scrollable-table-container)")];
    // The note changes what overflows, so measuring with it in place could flicker for ever.
    boxes.forEach((box) => box.classList.remove("gdl-scrolls"));
    const wide = boxes.map((box) => box.checkVisibility() && box.scrollWidth > box.clientWidth + 1);
    boxes.forEach((box, i) => box.classList.toggle("gdl-scrolls", wide[i]));
  }

  // Show something over the page, until the next tap or Escape.
  function showOver(content, className) {
    const dialog = Object.assign(document.createElement("dialog"), { className });
    const close = Object.assign(document.createElement("button"), { textContent: "Close" });
    dialog.append(close, content);
    dialog.onclick = () => dialog.close();
    dialog.onclose = () => dialog.remove();
    document.body.appendChild(dialog).showModal();
  }

  function enlargeFigures() {
    for (const image of all("div.cell_output > img")) {
      const enlarge = () => showOver(Object.assign(new Image(), { src: image.src, alt: image.alt }), "gdl-enlarged");
      Object.assign(image, { tabIndex: 0, title: "Enlarge", onclick: enlarge });
      image.onkeydown = (event) => event.key === "Enter" && (event.preventDefault(), enlarge());
    }
  }

  function saveNotebooks() {
    for (const link of all("a.btn-download-source-button")) {
      link.removeAttribute("target");
      link.download = "";
      // A browser will not let one local file save another, and would show its raw text.
      if (location.protocol === "file:") {
        link.onclick = () => {
          const advice = document.createElement("p");
          advice.textContent = `You opened the book as a file, so this notebook is already on your computer, as ${decodeURI(link.pathname)}. Copy it from there, or run “make read”, under which this button saves it.`;
          showOver(advice, "gdl-advice");
          return false;
        };
      }
    }
  }

  addEventListener("DOMContentLoaded", () => {
    enlargeFigures();
    saveNotebooks();
    // Names in a table may wrap, but a score and its spread stay on one line.
    for (const cell of all("table.dataframe td")) {
      if (cell.textContent.includes("±")) cell.style.whiteSpace = "nowrap";
    }
    // The article's size changes with the window, as maths is typeset, and as a fold opens.
    for (const article of all("article")) new ResizeObserver(markScrolling).observe(article);
  });

  // On a phone the contents are a drawer, which would stay over the section just chosen.
  addEventListener("click", ({ target }) => target.closest("a[href^='#']")?.closest("dialog")?.close(), true);

  // Paper is white, whatever the theme.
  let theme;
  addEventListener("beforeprint", () => {
    theme ??= document.documentElement.dataset.theme;
    document.documentElement.dataset.theme = "light";
  });
  addEventListener("afterprint", () => {
    document.documentElement.dataset.theme = theme;
    theme = undefined;
  });
})();
