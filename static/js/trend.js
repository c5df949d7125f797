// Tooltips and arrow keys for the trends that the server draws.
(() => {
  function element(tag, text) {
    return Object.assign(document.createElement(tag), { textContent: text, dir: "auto" });
  }

  function show({ target }) {
    const bucket = target.closest(".bucket");
    for (const tip of document.querySelectorAll(".tip")) tip.hidden = true;
    if (!bucket) return;
    const trend = bucket.closest(".trend");
    const tip = trend.querySelector(".tip");
    const [title, lines] = JSON.parse(bucket.dataset.tip);
    const facts = document.createElement("dl");
    facts.append(...lines.flatMap(([name, value]) => [element("dt", name), element("dd", value)]));
    tip.replaceChildren(element("strong", title), facts);
    tip.hidden = false;
    const frame = trend.getBoundingClientRect();
    const x = bucket.querySelector("circle").getBoundingClientRect().left - frame.left;
    const left = x > frame.width / 2 ? x - tip.offsetWidth - 12 : x + 20;
    tip.style.left = `${Math.max(0, Math.min(left, frame.width - tip.offsetWidth))}px`;
  }

  document.addEventListener("pointerover", show);
  document.addEventListener("focusin", show);
  document.addEventListener("keydown", (event) => {
    const bucket = event.target.closest(".bucket");
    if (!bucket || event.altKey || event.metaKey) return;
    if (event.key === "Escape") return show({ target: document.body });
    const next = { ArrowLeft: bucket.previousElementSibling, ArrowRight: bucket.nextElementSibling }[event.key];
    if (!next?.matches(".bucket")) return;
    event.preventDefault();
    bucket.tabIndex = -1;
    next.tabIndex = 0;
    next.focus();
  });
})();
