// A click on a column's name sorts by it; missing numbers stay last.
for (const head of document.querySelectorAll(".sortable th")) {
  head.addEventListener("click", () => {
    const sign = head.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of head.parentNode.cells) other.removeAttribute("aria-sort");
    head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const words = new Intl.Collator(undefined, { numeric: true });
    const order = (a, b) => {
      if (!head.matches(".number")) return sign * words.compare(a.textContent, b.textContent);
      const [x, y] = [a, b].map((cell) => Number(cell.dataset.value?.replace("inf", "Infinity")));
      return isNaN(x) - isNaN(y) || sign * (x - y) || 0;
    };
    const body = head.closest("table").tBodies[0];
    const rows = [...body.rows].sort((a, b) => order(a.cells[head.cellIndex], b.cells[head.cellIndex]));
    for (const row of rows) body.append(row);
  });
}
