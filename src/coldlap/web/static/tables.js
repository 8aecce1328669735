// A button in a column's heading sorts by it: figures from the greatest, words from A, then back.
addEventListener("click", ({ target }) => {
  if (!target.matches("[data-sorts]")) return;
  const heading = target.closest("th");
  const body = heading.closest("table").tBodies[0];
  const cell = (row) => row.cells[heading.cellIndex];
  const isFigure = "key" in cell(body.rows[0]).dataset;
  const ascending = heading.ariaSort ? heading.ariaSort === "descending" : !isFigure;
  const order = (a, b) => (isFigure ? a.dataset.key - b.dataset.key : a.textContent.localeCompare(b.textContent));
  body.append(...[...body.rows].sort((a, b) => (ascending ? 1 : -1) * order(cell(a), cell(b))));
  for (const each of heading.parentElement.cells) each.ariaSort = null;
  heading.ariaSort = ascending ? "ascending" : "descending";
});
