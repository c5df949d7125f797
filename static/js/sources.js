// The wizard and the pages of a source.
(() => {
  const on = (type, handler) => document.addEventListener(type, handler);
  const megabytes = (bytes) => (bytes / 1e6).toLocaleString("en", { maximumFractionDigits: 1 });

  // Keys and files never come back from the server, so the browser carries them into the form that shows an error.
  let kept = [];
  let opener = null;
  on("htmx:beforeSwap", ({ detail }) => {
    kept = [...detail.target.querySelectorAll("[data-keep]")];
    if (detail.target.id === "dialog") opener = detail.requestConfig.elt.id;
  });
  on("htmx:afterSwap", ({ target }) => {
    for (const old of kept.splice(0)) {
      const input = document.getElementById(old.id);
      if (input?.type === "file") input.files = old.files;
      else if (input) input.value = old.value;
    }
    target.querySelector('[aria-invalid="true"]')?.focus();
  });
  // A poll may have replaced the link that opened the dialog.
  document.addEventListener("close", () => document.getElementById(opener)?.focus(), true);

  on("click", ({ target }) => {
    const rows = target.closest("[data-rows]");
    if (target.closest("[data-add-row]")) {
      const row = rows.querySelector("[data-row][hidden]");
      row.hidden = false;
      row.querySelector("input").focus();
    } else if (target.closest("[data-remove-row]")) {
      const row = target.closest("[data-row]");
      for (const field of row.querySelectorAll("input, textarea")) field.value = "";
      row.hidden = true;
      rows.querySelector("[data-add-row]").focus();
    } else if (target.matches("[data-check-all]")) {
      for (const box of target.form.querySelectorAll('[name="record"]')) box.checked = target.checked;
    }
  });

  on("htmx:beforeSend", ({ target: form, detail: { xhr } }) => {
    if (!form.matches("[data-upload]")) return;
    const sending = form.querySelector("[data-sending]");
    const [bar, words] = sending.children;
    let poll;
    sending.hidden = false;
    xhr.upload.addEventListener("progress", ({ loaded, total }) => {
      bar.value = loaded / total;
      words.textContent = `Sent ${megabytes(loaded)} of ${megabytes(total)} MB`;
    });
    xhr.upload.addEventListener("load", () => {
      bar.value = 1;
      words.textContent = "Sent. Reading the records…";
      poll = setInterval(() => htmx.trigger("#uploads", "refresh"), 1000);
    });
    xhr.addEventListener("loadend", () => {
      clearInterval(poll);
      sending.hidden = true;
    });
  });

  // Behind a proxy that ends TLS, only the browser knows that the address starts with https.
  for (const settings of document.querySelectorAll("[data-origin]")) {
    const text = settings.querySelector("pre");
    text.textContent = text.textContent.replace(settings.dataset.origin, location.origin);
  }
})();
