// Shows the probabilities of the hovered or focused phrase, and handles arrow-key navigation.

const tooltip = document.getElementById("tooltip");
const TOOLTIP_MARGIN = 8;
let selectedBar = null;

function createTooltipContent({ text, styles, style, percentages, children }) {
  const meters = listVisibleClasses(styles, percentages).flatMap(([classStyle, percentage]) => [
    createChip(classStyle),
    createElement("span", "", classStyle.name),
    applyStyle(createElement("i", ""), { width: `${percentage}%`, background: classStyle.colours[1][0] }),
    createElement("span", "", `${percentage}%`),
  ]);
  const flipNotes = children
    .filter((child) => child.isFlipped)
    .map((child) => `Flips “${truncateText(child.text, 60)}” from ${child.style.name} to ${style.name}.`);
  const quote = createElement("p", "quote", truncateText(text, 160));
  return [quote, createElement("div", "meters", ...meters), ...flipNotes.map((note) => createElement("p", "", note))];
}

function positionTooltip() {
  const barRect = selectedBar?.isConnected && selectedBar.getBoundingClientRect();
  tooltip.hidden = !barRect || barRect.bottom <= 0 || barRect.top >= innerHeight;
  if (tooltip.hidden) return;
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const clampOffset = (offset, maxOffset) => Math.max(TOOLTIP_MARGIN, Math.min(offset, maxOffset - TOOLTIP_MARGIN));
  const fitsBelow = barRect.bottom + height + 2 * TOOLTIP_MARGIN < innerHeight;
  const top = fitsBelow ? barRect.bottom + TOOLTIP_MARGIN : barRect.top - height - 2 * TOOLTIP_MARGIN;
  const left = barRect.left + (barRect.width - width) / 2;
  tooltip.style.left = `${clampOffset(left, document.documentElement.clientWidth - width)}px`;
  tooltip.style.top = `${clampOffset(top, innerHeight - height)}px`;
}

// Highlights `bar` and dims the bars outside its subtree. A null `bar` clears the selection.
function selectBar(bar) {
  for (const otherBar of document.querySelectorAll(".dimmed, .selected")) {
    otherBar.classList.remove("dimmed", "selected");
  }
  selectedBar = bar;
  if (bar) {
    const phrase = phraseByBar.get(bar);
    for (const otherBar of bar.closest("figure").querySelectorAll(".phrase")) {
      const { start, end } = phraseByBar.get(otherBar);
      otherBar.classList.toggle("dimmed", start < phrase.start || end > phrase.end);
    }
    bar.classList.add("selected");
    tooltip.replaceChildren(...createTooltipContent(phrase));
  }
  positionTooltip();
}

// Returns the bar to which the arrow `key` moves the focus from `bar`, or undefined.
function findAdjacentBar(bar, key) {
  const { parent, children } = phraseByBar.get(bar);
  const roots = [...bar.closest(".explanation").querySelectorAll(".root")];
  const siblings = parent ? parent.children.map((child) => child.bar) : roots;
  const index = siblings.indexOf(bar);
  return { ArrowUp: children[0]?.bar, ArrowDown: parent?.bar, ArrowLeft: siblings[index - 1], ArrowRight: siblings[index + 1] }[key];
}

for (const type of ["pointerover", "focusin"]) {
  document.addEventListener(type, (event) => selectBar(event.target.closest(".phrase")));
}
document.addEventListener("scroll", positionTooltip);
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") selectBar(null);
  if (!phraseByBar.has(event.target) || !event.key.startsWith("Arrow")) return;
  event.preventDefault();
  const nextBar = findAdjacentBar(event.target, event.key);
  if (!nextBar) return;
  event.target.closest(".explanation").querySelector("[tabindex='0']").tabIndex = -1;
  Object.assign(nextBar, { tabIndex: 0 }).focus();
});
