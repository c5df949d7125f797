// Keys for the list of sessions and the transcript. An element with `data-key` is what that key clicks or focuses.
(() => {
  const SETTING = "turnlight-shortcuts";
  const toggle = document.getElementById("shortcuts-on");
  if (toggle) {
    toggle.checked = localStorage.getItem(SETTING) !== "off";
    toggle.addEventListener("change", () => localStorage.setItem(SETTING, toggle.checked ? "on" : "off"));
  }

  function moveThrough(rows, step) {
    const at = rows.indexOf(document.activeElement);
    const row = rows[at < 0 ? 0 : at + step];
    if (row) return row.focus();
    const page = document.querySelector(`.pager [rel=${step > 0 ? "next" : "prev"}]`);
    if (page) location.href = `${page.href}#${step > 0 ? "first" : "last"}`;
  }

  // Capturing, because Escape must be seen while the menu that it closes is still open.
  addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (!toggle?.checked || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    if (document.querySelector("dialog[open], details.menu[open]")) return;
    if (target.closest("input, select, textarea")) {
      if (key !== "Escape") return;
      event.preventDefault();
      return target.blur();
    }
    const rows = [...document.querySelectorAll("[data-row]")];
    const control = [...document.querySelectorAll("[data-key]")].find((element) => element.dataset.key === key);
    if (rows.length && (key === "j" || key === "k")) moveThrough(rows, key === "j" ? 1 : -1);
    else if (control?.matches("input")) control.focus(), control.select();
    else if (control) control.click();
    else return;
    event.preventDefault();
  }, true);

  const rows = document.querySelectorAll("[data-row]");
  ({ "#first": rows[0], "#last": rows[rows.length - 1] })[location.hash]?.focus();

  document.addEventListener("formdata", ({ target, formData }) => {
    if (!target.matches("[data-without-blanks]")) return;
    for (const [name, value] of [...formData]) if (!value) formData.delete(name);
  });

  // A button that loads messages is replaced by them, so the focus moves to the first.
  document.addEventListener("htmx:beforeSwap", ({ detail }) => {
    if (!detail.target.matches(".more")) return;
    const { previousElementSibling: before, parentElement: chat } = detail.target;
    const seen = before ? null : chat.querySelector(".message");
    const top = seen?.getBoundingClientRect().top;
    document.addEventListener("htmx:afterSettle", () => {
      if (seen) scrollBy(0, seen.getBoundingClientRect().top - top);
      let next = seen ? seen : before;
      do next = seen ? next.previousElementSibling : next.nextElementSibling;
      while (next && !next.matches(".message"));
      next?.focus({ preventScroll: true });
    }, { once: true });
  });
})();
