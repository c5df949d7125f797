// What every page shares. Behaviour is asked for with data attributes; docs/portal.md lists them.
(() => {
  const failure = document.getElementById("failure");
  const announcer = document.getElementById("announcer");
  const announce = (text) => (announcer.textContent = text);
  const on = (type, handler) => document.addEventListener(type, handler);

  function fail(text) {
    failure.textContent = text;
    failure.hidden = false;
    announce(text);
  }

  function closeMenus(except) {
    for (const menu of document.querySelectorAll("details.menu[open]")) {
      if (menu.contains(except)) continue;
      if (menu.contains(document.activeElement)) menu.querySelector("summary").focus();
      menu.open = false;
    }
  }

  async function copy(button) {
    const source = document.getElementById(button.dataset.copy);
    getSelection().selectAllChildren(source);
    // The clipboard exists only on HTTPS and localhost; elsewhere the text is left selected.
    if (!navigator.clipboard) return announce("Selected, ready to copy");
    await navigator.clipboard.writeText(source.textContent);
    announce((button.textContent = "Copied"));
    setTimeout(() => (button.textContent = "Copy"), 2000);
  }

  on("click", ({ target }) => {
    closeMenus(target);
    const control = target.closest("[data-dialog], [data-close], [data-copy]");
    if (!control) return;
    if (control.dataset.dialog) document.getElementById(control.dataset.dialog).showModal();
    else if (control.dataset.copy) copy(control);
    else control.closest("dialog").close();
  });
  on("keydown", ({ key }) => key === "Escape" && closeMenus(null));
  on("change", ({ target }) => target.closest("[data-autosubmit]") && target.form?.requestSubmit());

  function isInUse() {
    const focused = document.activeElement;
    // Focus survives a swap only on an element with an id.
    const wouldLoseFocus = focused.matches("main :is(input, select, :not([id]))");
    const isReading = !getSelection().isCollapsed || document.querySelector("main :is(dialog, details)[open], .bucket:hover");
    return document.hidden || wouldLoseFocus || isReading;
  }

  on("htmx:confirm", (event) => event.target.matches("[data-when-idle]") && isInUse() && event.preventDefault());
  on("htmx:beforeRequest", ({ detail }) => {
    // Only what a person asked for dims: a poll would make the page flicker.
    const { requestConfig, target, xhr } = detail;
    if (!["click", "submit", "change"].includes(requestConfig.triggeringEvent?.type)) return;
    // Focus goes back to a menu's button, which outlives the swap.
    if (requestConfig.triggeringEvent.type === "submit") closeMenus(null);
    target.setAttribute("aria-busy", "true");
    xhr.addEventListener("loadend", () => target.removeAttribute("aria-busy"));
  });
  on("htmx:beforeSwap", ({ detail }) => {
    const { status, responseURL, responseText } = detail.xhr;
    failure.hidden = true;
    if (new URL(responseURL).pathname === document.body.dataset.signIn) {
      detail.shouldSwap = false;
      location.reload();
    } else if (status === 413) {
      detail.shouldSwap = false;
      const page = new DOMParser().parseFromString(responseText, "text/html");
      fail(page.querySelector("main[data-error-page] p")?.textContent ?? "That is too large to send.");
    } else if (status >= 500 || (status >= 400 && responseText.includes("<main data-error-page"))) {
      detail.shouldSwap = false;
      fail(status >= 500 ? "The server could not do that. Try again." : "This page is out of date. Reload it.");
    }
  });
  on("htmx:sendError", () => fail("Turnlight cannot be reached. Check your connection, then try again."));
  on("htmx:load", ({ target }) => {
    const find = (selector) => (target.matches(selector) ? target : target.querySelector(selector));
    find("dialog[data-open]:not([open])")?.showModal();
    const news = target !== document.body && find("[data-announce]");
    const text = news && (news.dataset.announce || news.textContent);
    if (text && text !== announcer.textContent) announce(text);
  });
})();
