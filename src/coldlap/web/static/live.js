// While any part of the page is marked stale, fetches it again and swaps in the parts that differ.
{
  const EVERY_MS = 3000;
  const live = document.querySelector("[data-live]");

  const FOCUSABLE = "a, button, summary, [tabindex]";

  // Swapping would lose what someone is typing or has selected.
  const isInUse = (part) =>
    (part.contains(document.activeElement) && document.activeElement.matches("input, select, textarea")) ||
    part.querySelector("[aria-busy]") ||
    (!getSelection().isCollapsed && getSelection().containsNode(part, true));

  const identity = (element) =>
    element.href ?? (element.form ? `${new URLSearchParams(new FormData(element.form))}` : element.textContent);

  // A link or a button that has the focus hands it to its like in the new part.
  const swap = (part, next) => {
    const focused = part.contains(document.activeElement) && identity(document.activeElement);
    part.replaceWith(next);
    [...next.querySelectorAll(FOCUSABLE)].find((each) => identity(each) === focused)?.focus({ preventScroll: true });
  };

  const refresh = async () => {
    const answer = await fetch(new URL(live.dataset.live, location.origin), { signal: AbortSignal.timeout(30000) });
    // A run that was deleted has a page that says so.
    if (answer.status === 404) return location.reload();
    if (!answer.ok) throw new Error(answer.statusText);
    const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
    for (const part of live.querySelectorAll("[data-part]")) {
      const next = fresh.getElementById(part.id);
      if (next && !next.isEqualNode(part) && !isInUse(part)) swap(part, next);
    }
    dispatchEvent(new Event("redraw"));
  };

  const follow = async () => {
    if (!document.hidden && (live.querySelector("[data-follow]")?.checked ?? true)) {
      const failed = await refresh().then(() => false, () => true);
      live.querySelector("[data-trouble]")?.toggleAttribute("hidden", !failed);
    }
    if (live.querySelector("[data-stale]")) setTimeout(follow, EVERY_MS);
  };

  // A page that follows itself has only just been fetched.
  if (live?.querySelector("[data-stale]")) setTimeout(follow, live.dataset.live === location.pathname ? 1000 : 0);
}
