// While any part of the page is marked stale, fetches it again and swaps in the parts that differ.
{
  const EVERY_MS = 3000;
  const live = document.querySelector("[data-live]");

  const isInUse = (part) =>
    part.contains(document.activeElement) ||
    (!getSelection().isCollapsed && getSelection().containsNode(part, true));

  const refresh = async () => {
    const answer = await fetch(new URL(live.dataset.live, location.origin));
    if (!answer.ok) throw new Error(answer.statusText);
    const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
    for (const part of live.querySelectorAll("[data-part]")) {
      const next = fresh.getElementById(part.id);
      if (next && !next.isEqualNode(part) && !isInUse(part)) part.replaceWith(next);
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
  if (live) setTimeout(follow, live.dataset.live === location.pathname ? 1000 : 0);
}
