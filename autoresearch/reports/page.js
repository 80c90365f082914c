// The list of attempts, and the chart's pointer. Text reaches the page only as text nodes, never as markup.
const PAGE = 25;
const byId = (id) => document.getElementById(id);
const rows = JSON.parse(byId("data").textContent);
const form = byId("filters");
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
  for (const log of row.logs ?? []) parts.push(element("h3", "", `Log of the ${log.stage}`), block(log.text));
  if (row.more_logs) note(`Logs left out before the last: ${row.more_logs}.`);
  if (!("more_logs" in row)) note(`Its diff and logs are not in this file: see autoresearch diff ${row.attempt}.`);
  return element("div", "body", ...parts);
}

function item(row) {
  const made = element("details", "", element("summary", "",
    element("span", "number", `#${row.attempt}`),
    element("span", `badge ${row.verdict ?? "pending"}`, row.verdict ?? "in progress"),
    element("span", "gist", row.flags && element("span", "badge flagged", "flagged"),
      row.unconfirmed && element("span", "badge flagged", "unconfirmed"), gist(row)),
    element("span", "outcome", element("span", "aside", row.reason), element("span", "", row.shown)),
  ));
  made.id = `attempt-${row.attempt}`;
  made.addEventListener("toggle", () => made.children.length > 1 || made.append(body(row)));
  return made;
}

function turnTo(start) {
  first = start;
  const shown = matching.slice(first, first + PAGE);
  const [from, to, all] = [first + 1, first + shown.length, matching.length].map((n) => n.toLocaleString("en"));
  byId("list").replaceChildren(...shown.map(item));
  byId("count").textContent = shown.length ? `${from} to ${to} of ${all}` : "No attempt matches.";
  byId("earlier").disabled = !first;
  byId("later").disabled = first + PAGE >= matching.length;
}

function searchable(row) {
  const texts = [verdict(row), row.hypothesis, row.prediction, row.detail, row.paths, row.feedback, row.flags];
  return [...texts, row.change?.diff, ...(row.logs ?? []).map((log) => log.text)]
    .join("\n").toLowerCase();
}

function filter() {
  const words = form.words.value.toLowerCase().split(/\s+/).filter(Boolean);
  const kinds = (row) => ["", row.verdict, `${row.verdict}:${row.reason}`, row.flags && "flagged"];
  const has = (row, word) => (/^#\d+$/.test(word) ? word === `#${row.attempt}` : (row.all ??= searchable(row)).includes(word));
  matching = rows.filter((row) => kinds(row).includes(form.kind.value) && words.every((word) => has(row, word)));
  const sign = { minimize: 1, maximize: -1 }[form.order.value];
  if (sign) matching.sort((a, b) => ("score" in b) - ("score" in a) || sign * (a.score - b.score) || 0);
  if (form.order.value === "last") matching.reverse();
  turnTo(0);
}

function reveal(id) {
  const row = rows.find((each) => `attempt-${each.attempt}` === id);
  if (!row) return;
  if (!matching.includes(row)) {
    form.reset();
    filter();
  }
  turnTo(Math.floor(matching.indexOf(row) / PAGE) * PAGE);
  byId(id).append(body(row));
  byId(id).open = true;
  byId(id).firstChild.focus({ preventScroll: true });
  byId(id).scrollIntoView();
}

function point(plot) {
  const [pointer, tip] = [byId("pointer"), byId("tip")];
  const drawn = rows.filter((row) => row.verdict || "y" in row);
  const height = (row) => row.y ?? Number(pointer.dataset.lane);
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
  plot.parentNode.addEventListener("pointermove", (event) => hover(nearest(event)));
  plot.parentNode.addEventListener("pointerleave", () => hover(null));
  plot.parentNode.addEventListener("click", (event) => {
    const row = nearest(event);
    if (row) go(`attempt-${row.attempt}`);
  });
}

function go(id) {
  if (location.hash === `#${id}`) reveal(id);
  else location.hash = id;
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
addEventListener("hashchange", () => reveal(location.hash.slice(1)));
form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
byId("earlier").addEventListener("click", () => turnTo(first - PAGE));
byId("later").addEventListener("click", () => turnTo(first + PAGE));
document.querySelectorAll("pre.diff").forEach(colour);
if (byId("plot")) point(byId("plot"));
byId("browser").hidden = false;
filter();
reveal(location.hash.slice(1));
