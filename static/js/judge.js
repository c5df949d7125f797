// Choosing a provider fills in its usual address, unless the person has typed their own.
document.addEventListener("change", ({ target }) => {
  if (target.name !== "kind") return;
  const { address } = target.form.elements;
  const untouched = [...target.options].some((option) => option.dataset.url === address.value);
  if (untouched) address.value = target.selectedOptions[0].dataset.url;
});

// The form is taller than the window, so what Save or Test has to say may be out of sight.
document.addEventListener("htmx:afterSettle", ({ target }) => {
  if (target.id === "judge") target.querySelector('.field:has(.errorlist) :is(input, select, textarea), #test-result')?.focus();
});
