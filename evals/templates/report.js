const PAGE = 12;

for (const section of document.querySelectorAll(".browse:has(.filters)")) {
  const [cells, task, search, count] = section.querySelectorAll(".filters > *");
  const entries = [...section.querySelectorAll("details")];
  const more = section.querySelector("button");
  let room;

  const matches = (entry) =>
    (!cells.value || entry.dataset.cells.split(" ").includes(cells.value)) &&
    (!task.value || entry.dataset.task === task.value) &&
    (!search.value || entry.textContent.toLowerCase().includes(search.value.toLowerCase()));

  const show = (most) => {
    room = most;
    const found = entries.filter(matches);
    const shown = new Set(found.slice(0, room));
    for (const entry of entries) entry.hidden = !shown.has(entry);
    count.value = `${shown.size} of ${found.length}`;
    more.hidden = shown.size === found.length;
  };

  section.addEventListener("input", () => show(PAGE));
  more.addEventListener("click", () => show(room * 3));
  show(PAGE);
}
