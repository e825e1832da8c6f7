// What every page does: tips, menus, copy buttons, filters that apply themselves, and the search key.

export const cssColour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

export const onTheme = (handler) => matchMedia("(prefers-color-scheme: dark)").addEventListener("change", handler);

/** Run now, and whenever part of the page has been replaced. */
export function onChange(handler) {
  for (const event of ["htmx:afterSettle", "ringside:updated"]) document.addEventListener(event, handler);
  handler();
}

const tip = document.getElementById("tip");

export function showTip(text, { left, right, top, bottom }) {
  tip.textContent = text;
  tip.hidden = false;
  const centred = (left + right - tip.offsetWidth) / 2;
  tip.style.left = `${Math.max(8, Math.min(centred, document.documentElement.clientWidth - tip.offsetWidth - 8))}px`;
  tip.style.top = `${bottom + tip.offsetHeight + 16 < innerHeight ? bottom + 8 : top - tip.offsetHeight - 8}px`;
}

export const hideTip = () => (tip.hidden = true);

for (const event of ["mouseover", "focusin"]) {
  document.addEventListener(event, ({ target }) => {
    const source = target.closest?.("[data-tip]");
    if (source) showTip(source.dataset.tip, source.getBoundingClientRect());
    else if (!target.matches?.("canvas")) hideTip();
  });
}
document.addEventListener("wheel", hideTip, { passive: true });

const openMenus = () => [...document.querySelectorAll("details.menu[open]")];

document.addEventListener("click", ({ target }) => {
  for (const menu of openMenus()) menu.open = menu.contains(target);
  const button = target.closest("[data-copy]");
  if (button) copy(button);
  const clear = target.closest("[data-clear]");
  if (clear) {
    clear.form.elements[clear.dataset.clear].remove();
    clear.form.requestSubmit();
  }
});

async function copy(button) {
  const code = button.parentElement.querySelector("pre");
  // The clipboard is closed to pages served over plain HTTP. There the text is left selected.
  if (!navigator.clipboard) return getSelection().selectAllChildren(code);
  await navigator.clipboard.writeText(code.textContent);
  button.dataset.label ??= button.textContent;
  button.textContent = button.dataset.copy;
  setTimeout(() => (button.textContent = button.dataset.label), 1500);
}

document.addEventListener("change", ({ target }) => {
  if (target.matches("select, [type=checkbox], [type=radio]") && target.form?.hasAttribute("data-submit")) target.form.requestSubmit();
});

// An address that is shared should hold only the filters that are set.
document.addEventListener("formdata", ({ target, formData }) => {
  if (target.hasAttribute("data-submit")) for (const [name, value] of [...formData]) if (value === "") formData.delete(name);
});

// Tick boxes: [data-all] ticks every one of its name, and Shift ticks a range.
let lastTicked;
document.addEventListener("click", ({ target, shiftKey }) => {
  if (!target.matches("table [type=checkbox]")) return;
  const boxes = [...target.closest("table").querySelectorAll("tbody [type=checkbox]")];
  const ends = [target, shiftKey && boxes.includes(lastTicked) ? lastTicked : target].map((box) => boxes.indexOf(box));
  const range = target.hasAttribute("data-all") ? boxes : boxes.slice(Math.min(...ends), Math.max(...ends) + 1);
  for (const box of range) box.checked = target.checked;
  lastTicked = target;
  for (const button of target.form?.querySelectorAll("[data-needs-tick]") ?? []) button.disabled = !boxes.some((box) => box.checked);
});

// A part that fails to load says so, instead of spinning for ever.
for (const event of ["htmx:responseError", "htmx:sendError"]) {
  document.addEventListener(event, ({ target }) => {
    const notice = target.querySelector(".loading") ?? document.getElementById("failed");
    Object.assign(notice, { className: "notice bad", hidden: false, textContent: document.body.dataset.failed });
  });
}

document.addEventListener("htmx:afterSwap", () => (document.getElementById("failed").hidden = true));

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    hideTip();
    for (const menu of openMenus()) {
      menu.open = false;
      menu.querySelector("summary").focus();
    }
  } else if (event.key === "/" && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    document.getElementById("search")?.focus();
  }
});
