// The sample sheet as a grid that is saved as it changes, with thumbnails and the choice of images to outline.
import { address, call } from "../api.js";
import { ask, button, el, fill, notice, plural, rounded } from "../dom.js";
import { messages, problemNotice } from "../messages.js";

const HELP =
  "Ctrl+D copies the cell above; a block from a spreadsheet can be pasted. Tick the images that raters should outline.";

/** A lookup of the items that have a key. Null is no key. */
function grouped(items, keysOf) {
  const groups = new Map();
  for (const item of items)
    for (const key of keysOf(item)) if (key !== null) (groups.get(key) ?? groups.set(key, []).get(key)).push(item);
  return (key) => groups.get(key) ?? [];
}

export function sheetCard({ signal }, refresh) {
  const [table, findings, kept, status] = [
    el("table"),
    el(".messages"),
    el(".messages"),
    el("span.soft.push", { role: "status" }),
  ];
  const { element: failures, guard } = messages();
  const newColumn = ask(
    "New column",
    "Add",
    (name) =>
      name &&
      !grid.columns.includes(name) &&
      restructure(() => {
        grid.columns.push(name);
        for (const { cells } of grid.rows) cells.push("");
      }),
  );
  const element = el(
    ".card",
    el(".row", el("h2", "Sample sheet"), el("span.soft", HELP), status),
    findings,
    kept,
    failures,
    el(".sheet", table),
    el(".fields", newColumn),
  );
  let [grid, images, layout] = [null, {}, ""];
  let [edits, savedEdits, turn] = [0, 0, Promise.resolve()];
  let lines = [];

  const save = guard(async () => {
    if (edits === savedEdits) return;
    const sent = edits;
    status.textContent = "Not saved";
    const answer = await call("save_grid", {
      columns: grid.columns,
      rows: grid.rows.map(({ cells }) => cells),
      revision: grid.revision,
    });
    [savedEdits, grid.revision] = [sent, answer.revision];
    if (answer.kept)
      fill(kept, notice("good", `The sheet is now samples.csv. Your file is kept unchanged as ${answer.kept}.`));
    await refresh();
    if (edits === sent) status.textContent = "Saved";
  });
  const saveSoon = () => (turn = turn.then(save));
  signal.addEventListener("abort", saveSoon);
  addEventListener("beforeunload", (event) => edits !== savedEdits && event.preventDefault(), { signal });

  function write(row, column, value) {
    if (!lines[row]?.inputs[column]) return;
    grid.rows[row].cells[column] = value;
    if (lines[row].inputs[column].value !== value) lines[row].inputs[column].value = value;
    edits += 1;
    status.textContent = "Editing …";
  }

  function restructure(change) {
    change();
    edits += 1;
    newColumn.reset();
    build();
    saveSoon();
  }

  function cell(row, column) {
    const selector = grid.meanings[column] === "image" ? "input.image" : "input";
    const input = el(selector, {
      type: "text",
      value: grid.rows[row].cells[column],
      ariaLabel: `${grid.columns[column]}, line ${row + 1}`,
    });
    const go = (by) => lines[row + by]?.inputs[column].focus() ?? lines[row + by]?.inputs[column].select();
    input.oninput = () => write(row, column, input.value);
    input.onchange = saveSoon;
    input.onkeydown = (event) => {
      const copies = event.key === "d" && (event.ctrlKey || event.metaKey) && row > 0;
      if (!copies && !["Enter", "ArrowDown", "ArrowUp"].includes(event.key)) return;
      event.preventDefault();
      if (copies) write(row, column, grid.rows[row - 1].cells[column]);
      go(event.key === "ArrowUp" ? -1 : 1);
      saveSoon();
    };
    input.onpaste = (event) => {
      const text = event.clipboardData.getData("text").replace(/\r?\n$/, "");
      if (!/[\t\n]/.test(text)) return;
      event.preventDefault();
      text
        .split(/\r?\n/)
        .forEach((line, down) =>
          line.split("\t").forEach((value, across) => write(row + down, column + across, value)),
        );
      saveSoon();
    };
    return input;
  }

  const ticked = new Map(); // what the user did here outranks an answer that was already on its way
  const saveChoice = guard(() =>
    call("choose_images", { images: lines.filter(({ tick }) => tick.checked).map(({ tick }) => tick.value) }),
  );

  function choose({ target }) {
    ticked.set(target.value, target.checked);
    turn = turn.then(saveChoice);
  }

  function build() {
    lines = grid.rows.map((_, row) => {
      const inputs = grid.columns.map((_, column) => cell(row, column));
      const tick = el("input", { type: "checkbox", ariaLabel: `Outline line ${row + 1}`, onchange: choose });
      const [picture, facts, raters, problems] = [
        el("img", { loading: "lazy", alt: "" }),
        el("td.facts"),
        el("span.soft"),
        el(".messages"),
      ];
      const drop = button("Delete row", () => restructure(() => grid.rows.splice(row, 1)), { kind: "quiet" });
      const line = el(
        "tr",
        el("td", picture),
        facts,
        inputs.map((input) => el("td", input)),
        el("td", el(".check", tick, raters, drop)),
      );
      return {
        inputs,
        tick,
        picture,
        facts,
        raters,
        drop,
        problems,
        line,
        below: el("tr", { hidden: true }, el("td", { colSpan: inputs.length + 3 }, problems)),
      };
    });
    fill(
      table,
      el(
        "tr",
        ["", "", ...grid.columns, "Outline"].map((heading) => el("th", heading)),
      ),
      lines.map(({ line, below }) => [line, below]),
    );
    layout = String([grid.rows.length, grid.columns]);
  }

  function describe(own, { image, cells }, channel, concerning, isSole) {
    const facts = images[image];
    cells.forEach((value, column) => own.inputs[column].value !== value && (own.inputs[column].value = value));
    Object.assign(own.tick, {
      hidden: !facts,
      value: image,
      checked: ticked.get(image) ?? Boolean(facts?.chosen || facts?.outlined_by),
      disabled: facts?.outlined_by > 0,
    });
    own.raters.textContent = facts?.outlined_by ? plural(facts.outlined_by, "rater") : "";
    own.picture.hidden = !facts;
    if (facts) {
      const shown = channel ?? (facts.channels.length > 1 ? "1" : null);
      const source = address("thumbnail", { image, ...(shown && { channel: shown }) });
      if (own.picture.getAttribute("src") !== source) own.picture.src = source;
      const size = [facts.width_px, facts.height_px, facts.planes > 1 && facts.planes].filter(Boolean).join(" × ");
      fill(
        own.facts,
        `${size}, ${facts.pixel_size_um ? `${rounded(facts.pixel_size_um)} µm` : "no scale"}`,
        el("br"),
        facts.channels.join(", "),
      );
    }
    own.drop.hidden = isSole;
    own.line.classList.toggle("faulty", concerning.length > 0);
    fill(
      own.problems,
      concerning.filter(({ rows }) => rows.length < 2).map(({ problem }) => problemNotice(problem)),
    );
    own.below.hidden = !own.problems.childElementCount;
  }

  function show(overview, at) {
    const numbers = new Set(overview.grid?.rows.map(({ number }) => number));
    fill(
      findings,
      at("sheet")
        .filter(({ rows }) => rows.length !== 1 || !numbers.has(rows[0]))
        .map(({ problem }) => problemNotice(problem)),
    );
    element.hidden = !overview.grid && !findings.childElementCount;
    if (!overview.grid || edits !== savedEdits) return; // newer edits are on their way
    ({ grid, images } = overview);
    if (layout !== String([grid.rows.length, grid.columns])) build();
    const channel = Object.values(overview.settings.markers)[0]?.channel;
    const ofImage = grouped(grid.rows, ({ image }) => [image]);
    const byRow = grouped(at("sheet"), ({ rows }) => rows);
    const byImage = grouped(at("images"), ({ image }) => [image]);
    grid.rows.forEach((row, index) => {
      const concerning = [...byRow(row.number), ...byImage(row.image)];
      describe(lines[index], row, channel, concerning, ofImage(row.image).length === 1);
    });
  }

  return { element, show };
}
