// Every form works without this. It keeps addresses short, and an action from being sent twice.
const setBusy = (form, busy) => {
  const button = form.querySelector("button");
  button.dataset.idle ??= button.textContent;
  button.textContent = (busy && button.dataset.busy) || button.dataset.idle;
  button.disabled = busy;
  form.ariaBusy = busy ? "true" : null;
};

addEventListener("submit", (event) => {
  const form = event.target;
  // A field named "method" takes the place of form.method.
  if (form.getAttribute("method") === "post") {
    setBusy(form, true);
    return;
  }
  event.preventDefault();
  const url = new URL(form.action);
  url.search = "";
  let route = form.dataset.route ?? url.pathname;
  for (const [name, value] of new FormData(form)) {
    if (route.includes(`{${name}}`)) route = route.replace(`{${name}}`, encodeURIComponent(value));
    else if (value) url.searchParams.set(name, value);
  }
  url.pathname = route;
  location.assign(url);
});

const isEdited = (field) =>
  field.type === "checkbox"
    ? field.checked !== field.defaultChecked
    : field.options
      ? field.selectedIndex !== Math.max([...field.options].findIndex((each) => each.defaultSelected), 0)
      : field.type === "text" && field.value !== field.defaultValue;

// Another tab of the Measure page takes the values and the files along.
addEventListener("click", (event) => {
  const form = document.querySelector("form[data-outdates]");
  if (!event.target.dataset?.carries || !form.reportValidity()) return;
  event.preventDefault();
  const own = form.getAttribute("action");
  form.setAttribute("action", event.target.dataset.carries);
  form.submit();
  form.setAttribute("action", own);
});

// The back button can bring a page back as it was left.
addEventListener("pageshow", () => {
  for (const form of document.querySelectorAll("form[aria-busy]")) setBusy(form, false);
  // Or with edited values, above a plan that was made for the old ones.
  for (const form of document.querySelectorAll("form[data-outdates]")) {
    if ([...form.elements].some(isEdited)) document.getElementById(form.dataset.outdates)?.remove();
  }
  document.querySelector("form .error")?.scrollIntoView({ block: "center" });
});

addEventListener("input", ({ target: { form } }) => {
  if (!form?.dataset.outdates) return;
  // A plan must not be started for a form that no longer asks for it.
  document.getElementById(form.dataset.outdates)?.remove();
  // The server would refuse too much by closing the connection, which a browser does not explain.
  const pickers = [...form.querySelectorAll("[type=file]")];
  const bytes = pickers.flatMap((each) => [...each.files]).reduce((sum, file) => sum + file.size, 0);
  for (const each of pickers) {
    each.setCustomValidity(each.files.length && bytes > form.dataset.mostBytes ? form.dataset.tooLarge : "");
  }
});

addEventListener("click", ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  const code = target.previousElementSibling;
  // Over plain HTTP a browser offers no clipboard, and the text is left selected.
  getSelection().selectAllChildren(code);
  navigator.clipboard?.writeText(code.textContent).then(() => (target.textContent = "Copied"));
});
