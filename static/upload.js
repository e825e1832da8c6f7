// Refuses a dump that is too large before it is sent, and shows how much of one has been.

const form = document.getElementById("upload");
const input = form.querySelector("[type=file]");
const bar = form.querySelector("progress");

input.addEventListener("change", () => {
  const size = [...input.files].reduce((sum, file) => sum + file.size, 0);
  input.setCustomValidity(size > Number(form.dataset.limit) ? form.dataset.tooLarge : "");
  input.reportValidity();
});
form.addEventListener("htmx:xhr:progress", ({ detail }) => {
  if (detail.total) Object.assign(bar, { max: detail.total, value: detail.loaded });
});
form.addEventListener("htmx:beforeRequest", () => (bar.hidden = false));
form.addEventListener("htmx:afterRequest", () => (bar.hidden = true));
