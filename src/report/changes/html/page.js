// Search, folding, theme and keys. The page reads well without any of it.
"use strict";

const MOST_MARKS = 2000;
const MOST_CARDS_TO_OPEN = 20;

const [search, found, fold, theme] = ["search", "found", "fold", "theme"].map((id) => document.getElementById(id));
const links = new Map([...document.querySelectorAll("nav a")].map((link) => [link.hash.slice(1), link]));
const cards = [...document.querySelectorAll(".card")];
const texts = new Map();
let openedBySearch = [];

const shownCards = () => cards.filter((card) => !card.hidden);

function holds(element, query) {
  if (!texts.has(element)) texts.set(element, element.textContent.toLowerCase());
  return texts.get(element).includes(query);
}

function reveal(element) {
  if (element.closest(".links")) return;
  for (let outer = element.closest("details"); outer; outer = outer.parentElement.closest("details")) {
    if (!outer.open) openedBySearch.push(outer);
    outer.open = true;
  }
}

function* matches(card, query) {
  const walker = document.createTreeWalker(card, NodeFilter.SHOW_TEXT);
  for (let node; (node = walker.nextNode()); ) {
    const text = node.data.toLowerCase();
    if (text.length !== node.length) continue;
    for (let at = text.indexOf(query); at >= 0; at = text.indexOf(query, at + query.length)) {
      yield new StaticRange({ startContainer: node, startOffset: at, endContainer: node, endOffset: at + query.length });
    }
  }
}

function filter() {
  const query = search.value.trim().toLowerCase();
  for (const details of openedBySearch) details.open = false;
  openedBySearch = [];
  for (const card of cards) {
    card.hidden = links.get(card.id).hidden = query !== "" && !holds(card, query);
    const isNamed = query === "" || holds(card.firstElementChild, query);
    if (card.hidden) continue;
    for (const panel of card.querySelectorAll(".panel")) panel.hidden = !isNamed && !holds(panel, query);
  }
  for (const group of document.querySelectorAll("section, nav > div")) {
    group.hidden = !group.querySelector(":scope > :is(a, .card):not([hidden])");
  }
  const shown = shownCards();
  const marks = [];
  for (const card of query ? shown : []) {
    for (const mark of matches(card, query)) marks.push(mark);
    if (marks.length > MOST_MARKS) break;
  }
  marks.length = Math.min(marks.length, MOST_MARKS);
  if (shown.length <= MOST_CARDS_TO_OPEN) marks.forEach((mark) => reveal(mark.startContainer.parentElement));
  CSS.highlights?.set("found", new Highlight(...marks));
  found.value = query ? `${shown.length} of ${cards.length} match` : "";
}

function visit(card) {
  card.firstElementChild.focus({ preventScroll: true });
  card.scrollIntoView({ block: "start" });
  links.get(card.id).scrollIntoView({ block: "nearest" });
}

function follow(id) {
  const card = links.has(id) && document.getElementById(id);
  if (!card) return;
  if (card.hidden) clearSearch();
  card.open = true;
  visit(card);
}

function move(step) {
  const shown = shownCards();
  const at = shown.indexOf(document.activeElement.closest(".card"));
  const next = shown[at < 0 ? 0 : at + step];
  if (next) visit(next);
}

function clearSearch() {
  search.value = "";
  filter();
}

function labelFold() {
  fold.textContent = cards.every((card) => card.hidden || card.open) ? "Fold all" : "Unfold all";
}

function foldAll() {
  const open = shownCards().some((card) => !card.open);
  for (const card of shownCards()) card.open = open;
  labelFold();
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
}

const keys = { "/": () => search.select(), j: () => move(1), k: () => move(-1), f: foldAll, t: switchTheme };
const keysInSearch = { Enter: () => move(1), Escape: () => (clearSearch(), search.blur()) };

addEventListener("keydown", (event) => {
  const action = (event.target === search ? keysInSearch : keys)[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
});
addEventListener("click", (event) => {
  const link = event.target.closest("a");
  // The browser's own jump comes after this handler, and would take the focus away again.
  if (link) setTimeout(follow, 0, link.hash.slice(1));
  setTimeout(labelFold);
});
search.addEventListener("input", filter);
fold.addEventListener("click", foldAll);
theme.addEventListener("click", switchTheme);
follow(location.hash.slice(1));
labelFold();
