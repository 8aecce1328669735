// A button in a column's heading sorts by it: figures from the greatest, words from A, then back.
addEventListener("click", ({ target }) => {
  if (!target.matches("[data-sorts]")) return;
  const heading = target.closest("th");
  const body = heading.closest("table").tBodies[0];
  const cell = (row) => row.cells[heading.cellIndex].textContent;
  const isFigure = !isNaN(parseFloat(cell(body.rows[0])));
  const ascending = heading.ariaSort ? heading.ariaSort === "descending" : !isFigure;
  const order = (a, b) => (isFigure ? parseFloat(a) - parseFloat(b) : a.localeCompare(b));
  body.append(...[...body.rows].sort((a, b) => (ascending ? 1 : -1) * order(cell(a), cell(b))));
  for (const each of heading.parentElement.cells) each.ariaSort = null;
  heading.ariaSort = ascending ? "ascending" : "descending";
});
