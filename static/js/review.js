// A key that is held down would label sessions that nobody has read. Loaded before the script that handles the keys.
addEventListener("keydown", (event) => {
  if (!event.repeat || !(event.key.length === 1 || event.key === "Enter")) return;
  event.stopImmediatePropagation();
  if (event.target.closest(".answers")) event.preventDefault();
}, true);
