// Renders the trees of a text at the available width, from the JSON that pages.py embeds.

const { palettes, texts } = JSON.parse(document.getElementById("data").textContent);
const phraseByBar = new WeakMap();
const MIN_WORD_WIDTH = 36, WORD_GAP = 4, MAX_VISIBLE_CLASSES = 11;
const canvasContext = document.createElement("canvas").getContext("2d");

function createElement(tagName, className, ...children) {
  const element = Object.assign(document.createElement(tagName), { className });
  element.append(...children);
  return element;
}

function applyStyle(element, properties) {
  Object.assign(element.style, properties);
  return element;
}

function measureTextWidth(text, fontSize) {
  canvasContext.font = `${fontSize}px ${getComputedStyle(document.body).fontFamily}`;
  return Math.ceil(canvasContext.measureText(text).width);
}

function createChip({ symbol, colours: [, [background, color]] }) {
  return applyStyle(createElement("b", "chip", symbol), { background, color });
}

// Returns [style, percentage] pairs. Above MAX_VISIBLE_CLASSES, the classes at 0% are omitted.
function listVisibleClasses(styles, percentages) {
  const pairs = styles.map((style, index) => [style, percentages[index]]);
  return pairs.filter(([, percentage]) => percentage > 0 || styles.length <= MAX_VISIBLE_CLASSES);
}

function truncateText(text, maxLength) {
  const characters = [...text], halfLength = maxLength / 2;
  if (characters.length <= maxLength) return text;
  const prefix = characters.slice(0, halfLength).join("").replace(/ \S*$/, "");
  const suffix = characters.slice(-halfLength).join("").replace(/^\S* /, "");
  return `${prefix} … ${suffix}`;
}

// `nodes` is in preorder, so a node's first word index is the number of leaves before it.
function parsePhrases([words, nodes], styles) {
  const parentStack = [];
  let start = 0;
  return nodes.map(([size, styleIndex, isConfident, flippedChildren, ...percentages], node) => {
    const parent = parentStack.pop(), end = start + size;
    const text = words.slice(start, end).join("").trim();
    const style = styles[styleIndex], isFlipped = parent?.flippedChildren.includes(node);
    const phrase = { start, end, text, styles, style, percentages, isConfident, flippedChildren, isFlipped, parent };
    Object.assign(phrase, { children: [], label: `${style.name} ${percentages[styleIndex]}%` });
    parent?.children.push(phrase);
    if (size > 1) parentStack.push(phrase, phrase); // once for each child
    else start += 1;
    return phrase;
  });
}

// Yields the [start, end) word indices of each line.
function* wrapWords(wordWidths, maxWidth) {
  for (let start = 0, end = 0; start < wordWidths.length; start = end) {
    let lineWidth = 0;
    do lineWidth += wordWidths[end++] + WORD_GAP;
    while (end < wordWidths.length && lineWidth + wordWidths[end] <= maxWidth);
    if (end === wordWidths.length - 1 && end - start > 1) end -= 1; // avoid orphaned final punctuation
    yield [start, end];
  }
}

// `isClipped` is true if the phrase continues on another line.
function renderBar(phrase, width, isClipped) {
  const { style, percentages, label, parent } = phrase;
  const labelWithQuote = `${label} · “${truncateText(phrase.text, width > 600 ? 56 : 20)}”`;
  const candidates = parent ? [isClipped && labelWithQuote, label] : [`Whole sentence: ${label}`, label];
  const fitsInBar = (caption) => caption && measureTextWidth(caption, parent ? 12 : 14) + 36 <= width;
  const caption = (phrase.children.length || !parent) && candidates.find(fitsInBar);
  const bar = createElement("div", parent ? "phrase" : "phrase root", createElement("span", "", caption || style.symbol));
  if (width >= 56 && percentages.length <= MAX_VISIBLE_CLASSES) {
    const columns = percentages.map((percentage) => applyStyle(createElement("i", ""), { height: `${percentage}%` }));
    bar.prepend(createElement("span", "sparkline", ...columns));
  }
  if (phrase.flippedChildren.length) {
    bar.classList.add("flip");
    bar.appendChild(document.getElementById("flip-badge").cloneNode(true)).removeAttribute("id");
  }
  const [background, color] = style.colours[phrase.isConfident];
  Object.assign(bar, { tabIndex: -1, role: "img", ariaLabel: `${phrase.text}: ${label}` });
  phraseByBar.set(bar, phrase);
  return (phrase.bar = applyStyle(bar, { background, color }));
}

// A phrase that spans several lines is drawn once, on the line where its left child ends.
function renderLine(phrases, wordWidths, lineStart, lineEnd) {
  const tracks = wordWidths.slice(lineStart, lineEnd).map((width) => `minmax(0, ${width}px)`);
  const line = applyStyle(createElement("div", "line"), { gridTemplateColumns: tracks.join(" ") });
  const isOnLine = (phrase) => {
    const anchorWordIndex = (phrase.children[0] ?? phrase).end - 1;
    return anchorWordIndex >= lineStart && anchorWordIndex < lineEnd;
  };
  let frontier = []; // the bars of this line that have no parent yet
  for (const phrase of phrases.filter(isOnLine).reverse()) {
    const start = Math.max(phrase.start, lineStart), end = Math.min(phrase.end, lineEnd);
    const children = frontier.filter((item) => item.start >= start && item.start < end);
    const row = 1 + Math.max(1, ...children.map((child) => child.row));
    for (const child of children) {
      child.cell.style.gridRowEnd = row;
      child.cell.classList.add("has-parent");
    }
    const width = wordWidths.slice(start, end).reduce((sum, wordWidth) => sum + wordWidth + WORD_GAP, -WORD_GAP);
    const bar = renderBar(phrase, width, end - start < phrase.end - phrase.start);
    bar.classList.toggle("clipped-start", phrase.start < lineStart);
    bar.classList.toggle("clipped-end", phrase.end > lineEnd);
    const gridColumn = `${start - lineStart + 1} / ${end - lineStart + 1}`;
    const cell = createElement("div", phrase.isFlipped ? "cell flipped" : "cell", bar);
    line.prepend(applyStyle(cell, { gridColumn, gridRowStart: row }));
    if (!phrase.children.length) line.prepend(applyStyle(createElement("div", "word", phrase.text), { gridColumn }));
    frontier = [...frontier.filter((item) => !children.includes(item)), { start, row, cell }];
  }
  return line;
}

function renderTree(phrases, maxWidth) {
  const leaves = phrases.filter((phrase) => !phrase.children.length);
  const minWidth = MIN_WORD_WIDTH + (maxWidth > 600 ? 18 : 0);
  const wordWidths = leaves.map(({ text }) => Math.min(maxWidth, Math.max(minWidth, measureTextWidth(text, 15) + 8)));
  const lineRanges = [...wrapWords(wordWidths, maxWidth)];
  if (lineRanges.length === 1) return createElement("figure", "", renderLine(phrases, wordWidths, ...lineRanges[0]));
  const lines = lineRanges.map((range) => renderLine(phrases.slice(1), wordWidths, ...range));
  return createElement("figure", "", ...lines, renderBar(phrases[0], maxWidth, false));
}

// Renders the full text. Each sentence is underlined in its class's colour, and links to its figure.
function renderPassage(roots, figures) {
  const passage = Object.assign(createElement("p", "passage"), { dir: "auto" });
  roots.forEach(({ text, style, label, isConfident }, index) => {
    const sentence = applyStyle(createElement("span", "", text), { textDecorationColor: style.colours[isConfident][0] });
    passage.append(Object.assign(sentence, { title: label, onclick: () => figures[index].scrollIntoView() }), " ");
  });
  return passage;
}

function renderExplanation({ row, sentences, paletteIndex, percentages }) {
  row.querySelector(".explanation")?.remove();
  if (!sentences.length) return;
  const styles = palettes[paletteIndex], maxPercentage = Math.max(...percentages);
  const legendItems = listVisibleClasses(styles, percentages).map(([style, percentage]) =>
    createElement("span", percentage === maxPercentage ? "predicted" : "", createChip(style), ` ${style.name} ${percentage}%`),
  );
  const legend = createElement("p", "legend", ...legendItems);
  const explanation = row.appendChild(createElement("div", "explanation", legend));
  const trees = sentences.map((sentence) => parsePhrases(sentence, styles));
  const maxWidth = legend.clientWidth, figures = trees.map((phrases) => renderTree(phrases, maxWidth));
  if (trees.length > 1) explanation.append(renderPassage(trees.map(([root]) => root), figures));
  for (const figure of figures) explanation.append(figure);
  trees[0][0].bar.tabIndex = 0; // a roving tabindex: all the trees of a text are one tab stop
}
