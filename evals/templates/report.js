// The list of rows. Its filters live in the address, so that links, Back and reloading all work.
// Users' text only ever becomes text nodes.
const PAGE = 25;
const MOST_PRINTED = 1000;
const PREFIX = "#rows?";
const CONTROLS = ["search", "show", "method", "task", "reasoning"];

const section = document.getElementById("rows");
const list = document.getElementById("entries");
const more = document.getElementById("more");
const clear = document.getElementById("clear");
const control = (name) => section.querySelector(`[name=${name}]`);
const names = [...control("method").options].slice(1).map((option) => option.text);
const everyMethod = [...names.keys()];

const rows = JSON.parse(document.getElementById("data").textContent).map(
  ([task, origin, input, expected, answers]) => ({
    task,
    origin,
    input,
    expected,
    answers: answers.map(([verdict, text, reasoning, error, confidence, mistakes], method) => ({
      name: names[method],
      verdict,
      text,
      reasoning,
      error,
      confidence,
      pairs: mistakes?.pairs ?? [],
      fields: (mistakes?.fields ?? []).map(([name, outcome, given, expected]) => ({ name, outcome, given, expected })),
    })),
  }),
);

let filter = {};
let found = [];

// Filtering

const folded = (text) => text.normalize("NFKC").toLowerCase();
const isMistake = (field) => field.outcome !== "right";

function chosenAnswers(row) {
  const methods = filter.flip ? [filter.before, filter.after] : filter.method ? [filter.method] : everyMethod;
  return methods.map((method) => row.answers[method]).filter(Boolean);
}

function hasVerdict(answers) {
  const verdicts = answers.map((answer) => answer.verdict);
  if (filter.flip) {
    const [missed, right] = filter.flip === "fixed" ? verdicts : [...verdicts].reverse();
    if (right !== "correct" || missed === "correct" || missed === "failed") return false;
  }
  if (filter.show === "correct") return verdicts.every((verdict) => verdict === "correct");
  if (filter.show === "mistakes") return verdicts.some((verdict) => verdict !== "correct");
  return !filter.show || verdicts.includes(filter.show);
}

function hasMistake({ pairs, fields }) {
  if ("expected" in filter) return pairs.some(([expected, given]) => expected === filter.expected && given === filter.given);
  if ("label" in filter) return pairs.some((pair) => pair.includes(filter.label));
  if ("field" in filter) {
    return fields.some(
      (field) => field.name === filter.field && (filter.outcome ? field.outcome === filter.outcome : isMistake(field)),
    );
  }
  return true;
}

function hasWords(row, answers, words) {
  // The terminal names a row as "test.csv, row 12", and that or "row 12" finds it.
  if (`, ${folded(row.origin)}`.endsWith(`, ${words.join(" ")}`)) return true;
  const texts = answers.flatMap((answer) => (filter.reasoning ? [answer.text, answer.reasoning, answer.error] : answer.text));
  const text = folded([row.input || row.origin, ...row.expected, ...texts].join("\n"));
  return words.every((word) => text.includes(word));
}

function matchingRows() {
  const words = folded(filter.search ?? "").split(/\s+/).filter(Boolean);
  return rows.filter((row) => {
    const answers = chosenAnswers(row);
    return (
      (!filter.task || row.task === filter.task) &&
      hasVerdict(answers) &&
      answers.some(hasMistake) &&
      (!words.length || hasWords(row, answers, words))
    );
  });
}

// Drawing

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

const verdictTag = (verdict) => element("span", `tag ${verdict}`, verdict);

function answerCell(answer) {
  const differing = answer.verdict === "wrong" ? answer.fields.filter(isMistake) : [];
  const lines = differing.map(({ name, given, expected }) =>
    element("span", "field", `${name}: `, element("mark", "", given || "(empty)"), `, expected ${expected || "(empty)"}`),
  );
  const text = lines.length ? lines : [answer.text ?? answer.error ?? "(no answer)"];
  const value = element("span", "value", verdictTag(answer.verdict), " ", ...text);
  return element("span", "answer", element("small", "", answer.name), value);
}

function fieldTable(fields) {
  const line = (className, tag, ...texts) => element("tr", className, ...texts.map((text) => element(tag, "", text)));
  const lines = fields.map((field) =>
    isMistake(field)
      ? line("differs", "td", field.name, field.expected, field.given, element("span", "tag wrong", field.outcome))
      : line("", "td", field.name, field.expected, field.given, verdictTag("correct")),
  );
  return element("table", "fields", line("", "th", "Field", "Expected", "Answer", ""), ...lines);
}

function answerDetail(answer) {
  const terms = {
    Fields: answer.verdict === "wrong" && answer.fields.length && fieldTable(answer.fields),
    Answer: answer.text,
    Reasoning: answer.reasoning,
    Error: answer.error,
    Confidence: answer.confidence?.toFixed(3),
  };
  const lines = Object.entries(terms).flatMap(([term, value]) => (value ? [element("dt", "", term), element("dd", "", value)] : []));
  return element("div", "", element("h3", "", verdictTag(answer.verdict), " ", answer.name), element("dl", "", ...lines));
}

function entry(row) {
  const expected = element("span", "", element("small", "", "Expected"), element("span", "value", row.expected.join("\nor ")));
  const summary = element(
    "summary",
    "",
    element("span", "input", row.input || row.origin),
    element("small", "", row.input && row.origin),
    element("span", "answers", expected, ...chosenAnswers(row).map(answerCell)),
  );
  const details = element("details", "entry", summary);
  details.addEventListener("toggle", () => details.append(...row.answers.map(answerDetail)), { once: true });
  return details;
}

// What a link asked for, which no control shows.
function linkedFilter() {
  if (filter.flip) return ` ${filter.flip} from ${names[filter.before]} to ${names[filter.after]}`;
  if ("expected" in filter) return ` where ${filter.expected || "nothing"} was expected and ${filter.given || "nothing"} was answered`;
  if ("label" in filter) return ` where the label ${filter.label} was missed or wrongly answered`;
  if ("field" in filter) return ` where the field ${filter.field} ${filter.outcome ? `was ${filter.outcome}` : "differs"}`;
  return "";
}

function showUpTo(count) {
  while (list.children.length > count) list.lastChild.remove();
  list.append(...found.slice(list.children.length, count).map(entry));
  const [shown, all] = [list.children.length, found.length].map((number) => number.toLocaleString("en"));
  const counted = found.length ? `${shown} of ${all} row${found.length > 1 ? "s" : ""}` : "No rows";
  section.querySelector("output").value = counted + linkedFilter();
  more.hidden = count >= found.length;
}

function apply() {
  found = matchingRows();
  clear.hidden = !Object.keys(filter).length;
  list.replaceChildren();
  showUpTo(PAGE);
}

// The address

function readAddress() {
  const query = location.hash.startsWith(PREFIX) ? location.hash.slice(PREFIX.length) : "";
  filter = Object.fromEntries(new URLSearchParams(query));
  for (const name of CONTROLS) control(name)[name === "reasoning" ? "checked" : "value"] = filter[name] ?? "";
  apply();
}

function goToRows() {
  section.querySelector("h2").focus({ preventScroll: true });
  section.scrollIntoView();
}

section.addEventListener("input", ({ target }) => {
  const value = target.type === "checkbox" ? target.checked && "yes" : target.value;
  if (value) filter[target.name] = value;
  else delete filter[target.name];
  if (target.name === "method") for (const name of ["flip", "before", "after"]) delete filter[name];
  apply();
  history.replaceState(null, "", PREFIX + new URLSearchParams(filter));
});

document.addEventListener("click", (event) => {
  const address = event.target.closest("a")?.getAttribute("href");
  if (!address?.startsWith(PREFIX) || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.pushState(null, "", address);
  readAddress();
  goToRows();
});

clear.addEventListener("click", () => {
  history.pushState(null, "", PREFIX);
  readAddress();
  control("search").focus();
});

more.addEventListener("click", () => {
  const shown = list.children.length;
  showUpTo(shown * 3);
  list.children[shown].querySelector("summary").focus();
});

addEventListener("popstate", readAddress);

// Paper cannot be opened or scrolled.
addEventListener("beforeprint", () => {
  const closed = document.querySelectorAll(".panel:not([open])");
  const shown = list.children.length;
  for (const panel of closed) panel.open = true;
  showUpTo(Math.max(shown, MOST_PRINTED));
  const restore = () => {
    for (const panel of closed) panel.open = false;
    showUpTo(shown);
  };
  addEventListener("afterprint", restore, { once: true });
});

readAddress();
if (location.hash.startsWith(PREFIX)) goToRows();
