// Searches, filters, sorts and paginates the list of texts.

const ROWS_PER_PAGE = 25;
const rowList = document.getElementById("rows");
const controls = document.getElementById("controls");
const showMoreButton = document.getElementById("show-more");
const getControlValue = (name) => controls.elements[name]?.value ?? "";
const compareNaturally = new Intl.Collator("en", { numeric: true }).compare;
const COMPARATORS = {
  input: () => 0,
  negative: (a, b) => (a.score ?? 2) - (b.score ?? 2), // texts without a score sort last
  positive: (a, b) => (b.score ?? -2) - (a.score ?? -2),
  id: (a, b) => compareNaturally(a.id ?? "", b.id ?? ""),
};
let maxVisibleRows = ROWS_PER_PAGE;

[...rowList.children].forEach((row, index) => {
  const text = Object.assign(texts[index], { row });
  const content = text.sentences.map(([words]) => words.join("")).join(" ");
  text.searchKey = `${text.id ?? ""}\n${content || row.querySelector(".text-title").textContent}`.toLowerCase();
  row.addEventListener("toggle", () => (row.open ? renderExplanation(text) : selectBar(null)));
  if (row.open) renderExplanation(text);
});

// If a topic is selected, the category filter applies to the opinions about it, not to the text.
function matchesFilters(text) {
  const [topic, category, group] = ["topic", "category", "group"].map(getControlValue);
  const categories = topic
    ? text.opinions.filter(([name]) => name === topic).map(([, polarity]) => polarity)
    : [text.category];
  return categories.some((value) => !category || value === category) && (!group || text.group === group);
}

function updateList() {
  const query = getControlValue("search").trim().toLowerCase();
  const isIdMatch = (text) => query !== "" && text.id?.toLowerCase() === query;
  const matches = texts.filter((text) => isIdMatch(text) || (text.searchKey.includes(query) && matchesFilters(text)));
  matches.sort((a, b) => isIdMatch(b) - isIdMatch(a) || COMPARATORS[getControlValue("sort")](a, b));
  rowList.replaceChildren(...matches.slice(0, maxVisibleRows).map((text) => text.row));
  const counts = [rowList.children.length, matches.length].map((count) => count.toLocaleString("en"));
  document.getElementById("row-count").textContent = matches.length ? counts.join(" of ") : "No text on this page matches.";
  showMoreButton.hidden = matches.length <= maxVisibleRows;
}

function applySingleFilter(controlName, value) {
  controls.reset();
  controls.elements[controlName].value = value;
  updateList();
  controls.scrollIntoView();
}

controls.addEventListener("submit", (event) => event.preventDefault());
controls.addEventListener("input", () => {
  maxVisibleRows = ROWS_PER_PAGE;
  updateList();
});
document.addEventListener("click", ({ target }) => {
  if (target === showMoreButton) {
    maxVisibleRows *= 2;
    updateList();
  }
  if (target.dataset.topic) applySingleFilter("topic", target.dataset.topic);
  if (target.dataset.id) {
    applySingleFilter("search", target.dataset.id);
    rowList.firstElementChild?.setAttribute("open", "");
  }
});

let renderedWidth = rowList.clientWidth;
new ResizeObserver(() => {
  if (rowList.clientWidth === renderedWidth) return;
  renderedWidth = rowList.clientWidth;
  for (const text of texts.filter(({ row }) => row.open)) {
    if (text.row.isConnected) renderExplanation(text);
    else text.row.open = false;
  }
}).observe(rowList);
updateList();
