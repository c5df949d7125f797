// The mapping editor. The server decides everything; this keeps the user's place and makes the tree work by keyboard.
(() => {
  const form = document.getElementById("editor");
  const panes = form.querySelector(".editor-panes");
  const all = (selector, within = form) => [...within.querySelectorAll(selector)];
  const actions = [];
  let folds = [];
  let poll;
  let isLeaving = false;

  // Requests go one at a time, each with the form as it then is, so no answer is stale and no click is dropped.
  function send(action) {
    if (action) actions.push(action);
    htmx.trigger(form, "refresh");
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const menu = event.submitter.closest(".menu");
    menu?.querySelector("summary").focus();
    menu?.removeAttribute("open");
    if (event.submitter.ariaDisabled !== "true") send(event.submitter.value);
  });
  // Enter in a field would press the form's first button.
  form.addEventListener("keydown", (event) => event.key === "Enter" && event.target.matches("input, select") && event.preventDefault());
  form.addEventListener("htmx:configRequest", ({ detail }) => {
    const action = (detail.parameters.action = actions.shift() ?? "");
    form.dataset.doing = action.split(":")[0];
    // A model takes long enough for someone to make edits that its answer would overwrite.
    panes.inert = form.dataset.doing === "suggest";
    if (action && form.querySelector("#notice > .bad")) form.querySelector("#notice").hidden = true;
  });
  form.addEventListener("htmx:beforeOnLoad", ({ detail }) => {
    folds = all(".fold[id][open]").map((fold) => fold.id);
    isLeaving = detail.xhr.getResponseHeader("HX-Redirect") !== null;
  });
  form.addEventListener("htmx:afterRequest", () => {
    if (panes.inert) form.querySelector("#asking dialog").close();
    panes.inert = false;
    form.dataset.doing = "";
    for (const id of folds) document.getElementById(id)?.setAttribute("open", "");
    settle();
    if (actions.length) setTimeout(send);
  });
  addEventListener("beforeunload", (event) => !isLeaving && form.querySelector("[data-unsaved], [data-problem]") && event.preventDefault());

  function settle() {
    placeProblems();
    const marks = all("[data-mark]");
    for (const item of all("[data-path]")) {
      const labels = marks.filter((mark) => mark.dataset.at === item.dataset.path).map((mark) => mark.dataset.mark);
      if (labels.length) item.firstChild.dataset.marks = labels.join(", ");
      else delete item.firstChild.dataset.marks;
    }
    for (const request of all("[data-focus]").reverse()) {
      const target = document.getElementById(request.dataset.focus);
      (target?.matches("[tabindex]") ? target : (target?.querySelector("input, select") ?? target))?.focus();
      delete request.dataset.focus;
    }
    clearTimeout(poll);
    if (form.querySelector("[data-waiting]")) poll = setTimeout(send, 1000);
  }

  function placeProblems() {
    for (const old of all("#settings .error")) old.remove();
    for (const control of all("[aria-invalid]")) control.ariaInvalid = null;
    all("[data-problem]").forEach(({ dataset }, index) => {
      const target = document.getElementById(dataset.problem);
      if (!target) return;
      const error = Object.assign(document.createElement("p"), { className: "error", id: `error-${index}`, textContent: dataset.message });
      target.closest(".fold")?.setAttribute("open", "");
      if (!target.name) return target.prepend(error);
      target.closest(".field").append(error);
      target.ariaInvalid = "true";
      target.setAttribute("aria-describedby", error.id);
    });
  }

  function focusItem(item) {
    if (!item) return;
    for (const other of all('[role="treeitem"][tabindex="0"]')) other.tabIndex = -1;
    item.tabIndex = 0;
    item.focus({ preventScroll: true });
    item.firstChild.scrollIntoView({ block: "nearest" });
  }

  const pick = (item) => item.dataset.path && send(`pick:${item.dataset.path}`);

  form.addEventListener("click", ({ target }) => {
    const problem = target.closest("[data-problem]")?.dataset.problem;
    if (problem && !document.getElementById(problem)) send(`rule:${problem.split(".")[1] ?? 0}`);
    const item = target.closest(".line")?.parentElement;
    if (!item) return;
    focusItem(item);
    if (item.ariaExpanded && target.matches(".twist")) item.ariaExpanded = item.ariaExpanded === "false";
    else pick(item);
  });
  form.addEventListener("keydown", (event) => {
    const item = event.target;
    if (!item.matches('[role="treeitem"]') || event.altKey || event.metaKey || event.ctrlKey) return;
    const visible = all('[role="treeitem"]').filter((each) => each.offsetParent);
    const step = (by) => focusItem(visible[visible.indexOf(item) + by]);
    const move = {
      ArrowDown: () => step(1),
      ArrowUp: () => step(-1),
      ArrowRight: () => (item.ariaExpanded === "false" ? (item.ariaExpanded = true) : item.ariaExpanded && step(1)),
      ArrowLeft: () => (item.ariaExpanded === "true" ? (item.ariaExpanded = false) : focusItem(item.parentElement.closest("li"))),
      Home: () => focusItem(visible[0]),
      End: () => focusItem(visible.at(-1)),
      Enter: () => pick(item),
      " ": () => pick(item),
    }[event.key];
    if (!move) return;
    event.preventDefault();
    move();
  });
  settle();
})();
