// The list of attempts, the chart's pointer and, if the page is served, its updates.
// What candidates wrote reaches the page only as text nodes, or escaped by the template.
const PAGE = 25;
const PAUSE = 1000; // milliseconds between polls, at least
const byId = (id) => document.getElementById(id);
const rows = JSON.parse(byId("data").textContent); // on a served page, attempt N is at index N
const form = byId("filters");
let stamp = document.body.dataset.stamp; // names what a served page shows; a file has none
let matching = rows;
let first = 0;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

function colour(pre) {
  let inHunk = false;
  const lines = pre.textContent.split("\n").map((line) => {
    if (/^(@@|diff )/.test(line)) inHunk = line[0] === "@";
    const kind = !inHunk || line[0] === "@" ? "heading" : { "+": "added", "-": "removed" }[line[0]];
    return element("span", kind, `${line}\n`);
  });
  pre.replaceChildren(...lines);
  return pre;
}

const block = (text, className) => Object.assign(element("pre", className, text), { tabIndex: 0 });
const link = (number) => Object.assign(element("a", "", `#${number}`), { href: `#attempt-${number}` });
const verdict = (row) => (row.verdict ?? "in progress") + (row.reason ? ` (${row.reason})` : row.unconfirmed ? " (unconfirmed)" : "");
const gist = (row) => row.hypothesis ?? row.cause ?? row.paths ?? "";

function cases({ rows: listed, count, against, tally }) {
  const line = (tag, ...cells) => element("tr", "", ...cells.map(([text, tone]) => element(tag, tone, text)));
  const change = (gain) => [gain ? `${gain > 0 ? "+" : ""}${Number(gain.toPrecision(4))}` : "", gain > 0 ? "kept" : "failed"];
  const head = line("th", ["Case"], ["Score"], [tally && "Gain"], [listed.some((each) => each[3]) && "Feedback"]);
  const lines = listed.map(([id, score, gain, said]) => line("td", [id], [score], change(gain), [said, "aside"]));
  const words = [tally && `Against #${against}: ${tally}.`, listed.length < count && `${listed.length} of ${count} are shown.`];
  const table = element("table", "", element("thead", "", head), element("tbody", "", ...lines));
  return [element("h3", "", "Cases"), element("p", "aside", words.filter(Boolean).join(" ")),
    Object.assign(element("div", "cases", table), { tabIndex: 0 })];
}

function body(row) {
  const checks = row.findings?.map((each) => `${each.check}, ${each.result}. ${each.evidence ?? ""}`);
  const facts = Object.entries({
    Outcome: verdict(row) + (row.submitted ? ", submitted by a person" : ""),
    Proposer: row.proposer,
    "Based on": "parent" in row && link(row.parent),
    Hypothesis: row.hypothesis,
    Prediction: row.prediction,
    Detail: row.detail,
    Changed: row.paths,
    Metrics: row.metrics,
    Feedback: row.feedback,
    Checks: checks?.join("\n"),
    "Git tree": row.tree,
  }).flatMap(([name, value]) => (value ? [element("dt", "", name), element("dd", "", value)] : []));
  const parts = [element("dl", "facts", ...facts)];
  const note = (text) => parts.push(element("p", "aside", text));
  if (row.change?.diff) parts.push(element("h3", "", "Diff"), colour(block(row.change.diff, "diff")));
  if (row.change?.why) note(`There is no diff: ${row.change.why}.`);
  if (row.cases) parts.push(...cases(row.cases));
  for (const log of row.logs ?? []) parts.push(element("h3", "", `Log of the ${log.stage}`), block(log.text));
  if (row.more_logs) note(`Logs left out before the last: ${row.more_logs}.`);
  if (!("more_logs" in row)) {
    note(stamp ? "Its diff and logs could not be loaded." : `Its diff and logs are not in this file: see autoresearch diff ${row.attempt}.`);
  }
  return element("div", "body", ...parts);
}

const rowOf = (id) => rows.find((each) => `attempt-${each.attempt}` === id);
const openItems = () => [...document.querySelectorAll("#list > [open]")];

async function fill(shown) {
  let row = rowOf(shown.id);
  if (stamp) row = await ask("attempt", { number: row.attempt }).catch(() => (shown.children[1] ? null : row));
  if (row && shown.children[1]) morph(shown.children[1], body(row));
  else if (row) shown.append(body(row));
}

function item(row) {
  const summary = element("summary", "",
    element("span", "number", `#${row.attempt}`),
    element("span", `badge ${row.verdict ?? "pending"}`, row.verdict ?? "in progress"),
    element("span", "gist", row.flags && element("span", "badge flagged", "flagged"),
      row.unconfirmed && element("span", "badge flagged", "unconfirmed"), gist(row)),
    element("span", "outcome", element("span", "aside", row.reason), element("span", "", row.shown)),
  );
  const id = `attempt-${row.attempt}`;
  const made = byId(id) ?? Object.assign(element("details", "", summary), { id, ontoggle: () => made.open && fill(made) });
  morph(made.firstChild, summary);
  return made;
}

function turnTo(start) {
  first = Math.max(start, 0);
  const shown = matching.slice(first, first + PAGE);
  const [from, to, all] = [first + 1, first + shown.length, matching.length].map((n) => n.toLocaleString("en"));
  arrange(byId("list"), shown.map(item));
  byId("count").textContent = shown.length ? `${from} to ${to} of ${all}` : "No attempt matches.";
  byId("earlier").disabled = !first;
  byId("later").disabled = first + PAGE >= matching.length;
}

function searchable(row) {
  const texts = [verdict(row), row.hypothesis, row.prediction, row.detail, row.paths, row.feedback, row.flags];
  return [...texts, row.change?.diff, ...(row.logs ?? []).map((log) => log.text)]
    .join("\n").toLowerCase();
}

function match(kept = []) {
  const words = form.words.value.toLowerCase().split(/\s+/).filter(Boolean);
  const kinds = (row) => ["", row.verdict, `${row.verdict}:${row.reason}`, row.flags && "flagged"];
  const has = (row, word) => (/^#\d+$/.test(word) ? word === `#${row.attempt}` : (row.all ??= searchable(row)).includes(word));
  matching = rows.filter((row) => kept.includes(row) || (kinds(row).includes(form.kind.value) && words.every((word) => has(row, word))));
  const sign = { minimize: 1, maximize: -1 }[form.order.value];
  if (sign) matching.sort((a, b) => ("score" in b) - ("score" in a) || sign * (a.score - b.score) || 0);
  if (form.order.value === "last") matching.reverse();
}

function filter() {
  match();
  turnTo(0);
}

async function reveal(id) {
  const row = rowOf(id);
  if (!row) return;
  if (!matching.includes(row)) {
    form.reset();
    filter();
  }
  turnTo(Math.floor(matching.indexOf(row) / PAGE) * PAGE);
  const shown = byId(id);
  await fill(shown);
  shown.open = true;
  shown.firstChild.focus({ preventScroll: true });
  shown.scrollIntoView();
}

function point(plot) {
  if (!plot) return;
  const [pointer, tip] = [byId("pointer"), byId("tip")];
  const drawn = rows.filter((row) => row.verdict || "y" in row);
  const height = (row) => row.y ?? Number(plot.dataset.lane);
  function nearest(event) {
    const box = plot.getBoundingClientRect();
    let [found, least] = [null, 24];
    for (const row of drawn) {
      const across = box.left + (row.x * box.width) / 100 - event.clientX;
      const down = box.top + (height(row) * box.height) / 100 - event.clientY;
      const distance = Math.hypot(across, down) - (row.verdict === "kept" ? 3 : 0);
      if (distance < least) [found, least] = [row, distance];
    }
    return found;
  }
  function hover(row) {
    tip.hidden = !row;
    plot.parentNode.classList.toggle("pointing", Boolean(row));
    if (!row) return;
    pointer.setAttribute("cx", `${row.x}%`);
    pointer.setAttribute("cy", `${height(row)}%`);
    tip.replaceChildren(element("b", "", `#${row.attempt} ${verdict(row)} ${row.shown ?? ""}\n`), gist(row).replace(/(.{160}).+/s, "$1..."));
    const transform = `translate(-${row.x}%, calc(-100% - 14px))`;
    Object.assign(tip.style, { left: `${row.x}%`, top: `${height(row)}%`, transform });
  }
  plot.parentNode.onpointermove = (event) => hover(nearest(event));
  plot.parentNode.onpointerleave = () => hover(null);
  plot.parentNode.onclick = (event) => {
    const row = nearest(event);
    if (row) go(`attempt-${row.attempt}`);
  };
}

function go(id) {
  if (location.hash === `#${id}`) reveal(id);
  else location.hash = id;
}

// An update changes nodes in place. One that is replaced or moved would lose its selection, focus and scroll position.
function arrange(parent, nodes) {
  const wanted = new Set(nodes);
  [...parent.childNodes].forEach((each) => wanted.has(each) || each.remove());
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function identity(node) {
  if (!node?.tagName) return node ? `after ${identity(node.previousElementSibling)}` : "";
  return node.id || node.dataset.key || `${node.tagName} ${node.getAttribute("value") ?? node.classList[0]}`;
}

function morph(old, fresh) {
  if (old.isEqualNode(fresh) || old.dataset?.scripted === "") return;
  if (!old.tagName) {
    let same = 0;
    while (same < old.length && old.data[same] === fresh.data[same]) same++;
    return old.replaceData(same, old.length - same, fresh.data.slice(same));
  }
  const following = old.tagName === "PRE" && !old.matches(".diff, .tree") && old.scrollTop + old.clientHeight > old.scrollHeight - 8;
  const chosen = old.tagName === "SELECT" && old.value;
  for (const name of old.getAttributeNames()) if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  const spare = Map.groupBy([...old.childNodes].reverse(), identity);
  arrange(old, [...fresh.childNodes].map((child) => {
    const twin = spare.get(identity(child))?.pop();
    if (twin) morph(twin, child);
    return twin ?? child;
  }));
  if (chosen && [...old.options].some((each) => each.value === chosen)) old.value = chosen;
  if (following && document.getSelection().isCollapsed) old.scrollTop = old.scrollHeight;
}

function prepare(root) {
  root.querySelectorAll("pre.diff").forEach(colour);
  root.querySelector("#browser")?.removeAttribute("hidden");
}

const showLogEnds = (known = []) => document.querySelectorAll("pre.log").forEach((each) => known.includes(each) || each.scrollTo(0, each.scrollHeight));

async function ask(path, more) {
  const query = new URLSearchParams({ ...Object.fromEntries(new URLSearchParams(location.search)), ...more });
  const answer = await fetch(`${path}?${query}`).catch(() => null);
  if (answer?.ok) return answer.json();
  // Another server on the same port has another token.
  throw new Error(!answer || answer.status === 403 ? "The server has gone." : await answer.text());
}

function update(news) {
  if (news.markup) {
    const fresh = new DOMParser().parseFromString(news.markup, "text/html");
    const [part, logs] = [fresh.querySelector("#page, #now"), [...document.querySelectorAll("pre.log")]];
    prepare(fresh);
    if (byId(part.id)) morph(byId(part.id), part);
    showLogEnds(logs);
    if (fresh.title) document.title = fresh.title;
  }
  if (news.rows) {
    for (const row of news.rows) rows[row.attempt] = row;
    rows.length = news.places.length;
    rows.forEach((row, number) => delete row.y && Object.assign(row, news.places[number]));
    const open = openItems().map((each) => rowOf(each.id)).filter(Boolean);
    const before = matching.findIndex((row) => row.attempt === open[0]?.attempt) - first;
    match(open);
    const now = matching.indexOf(open.at(-1)) - first;
    turnTo(open.length && (now < 0 || now >= PAGE) ? matching.indexOf(open[0]) - before : first);
    point(byId("plot"));
  }
  const changed = (row) => !row.verdict || news.rows?.includes(row);
  if (news.markup) openItems().filter((each) => changed(rowOf(each.id))).forEach(fill);
  stamp = news.stamp;
}

async function poll() {
  const began = performance.now();
  let trouble = "";
  try {
    if (!document.hidden) update(await ask(location.pathname, { since: stamp }));
  } catch (error) {
    trouble = `${error.message} This page is no longer current.`;
  }
  if (byId("gone").textContent !== trouble) Object.assign(byId("gone"), { textContent: trouble, hidden: !trouble });
  // On a long run, the page must not take the processor from what is being timed.
  setTimeout(poll, Math.min(Math.max(PAUSE, 10 * (performance.now() - began)), 10 * PAUSE));
}

document.addEventListener("click", (event) => {
  const anchor = event.target.closest("a");
  if (anchor?.dataset.kind) {
    form.reset();
    form.kind.value = anchor.dataset.kind;
    filter();
  } else if (anchor?.hash.startsWith("#attempt-")) {
    event.preventDefault();
    go(anchor.hash.slice(1));
  }
});
prepare(document);
showLogEnds();
if (form) {
  addEventListener("hashchange", () => reveal(location.hash.slice(1)));
  form.addEventListener("input", filter);
  form.addEventListener("submit", (event) => event.preventDefault());
  byId("earlier").addEventListener("click", () => turnTo(first - PAGE));
  byId("later").addEventListener("click", () => turnTo(first + PAGE));
  point(byId("plot"));
  filter();
  reveal(location.hash.slice(1));
}
if (stamp) setTimeout(poll, PAUSE);
