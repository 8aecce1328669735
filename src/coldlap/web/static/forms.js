// Every form works without this. It keeps addresses short, and an action from being sent twice.
addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method === "post") {
    form.querySelector("button").disabled = true;
    form.setAttribute("aria-busy", "true");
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

// The back button can bring a page back as it was left.
addEventListener("pageshow", () => {
  for (const form of document.querySelectorAll("form[aria-busy]")) {
    form.querySelector("button").disabled = false;
    form.removeAttribute("aria-busy");
  }
});

addEventListener("click", ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  const code = target.previousElementSibling;
  // Over plain HTTP a browser offers no clipboard, and the text is left selected.
  getSelection().selectAllChildren(code);
  navigator.clipboard?.writeText(code.textContent).then(() => (target.textContent = "Copied"));
});
