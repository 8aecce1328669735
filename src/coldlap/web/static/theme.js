// Loaded before the page is painted, so that a chosen theme never flashes the other.
{
  const system = matchMedia("(prefers-color-scheme: dark)");
  const root = document.documentElement;
  const ofSystem = () => (system.matches ? "dark" : "light");
  const apply = () => {
    root.dataset.theme = localStorage.theme ?? ofSystem();
    dispatchEvent(new Event("redraw"));
  };

  apply();
  system.addEventListener("change", apply);
  addEventListener("click", ({ target }) => {
    if (target.id !== "theme") return;
    const wanted = root.dataset.theme === "dark" ? "light" : "dark";
    if (wanted === ofSystem()) localStorage.removeItem("theme");
    else localStorage.theme = wanted;
    apply();
  });
}
