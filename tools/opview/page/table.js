"use strict";
// The table of functions. Only the rows in sight exist as elements.

const TABLE_ROW_HEIGHT = 22, TABLE_HEAD_HEIGHT = 26;

/**
 * @typedef {object} TableColumn
 * @property {string} key
 * @property {string} title
 * @property {string} className
 * @property {(fn: number, costs: Costs) => number | string} valueOf Numbers sort downwards.
 */

/** @type {TableColumn[]} */
const TABLE_COLUMNS = [
	{key: "self", title: "Self", className: "cost", valueOf: (_, {self}) => self[WEIGHT]},
	{key: "self-change", title: "Change", className: "change",
		valueOf: (_, {self}) => Math.abs(changeOf(self))},
	{key: "total", title: "Total", className: "cost", valueOf: (_, {total}) => total[WEIGHT]},
	{key: "total-change", title: "Change", className: "change",
		valueOf: (_, {total}) => Math.abs(changeOf(total))},
	{key: "name", title: "Function", className: "name", valueOf: fn => labelOf(fn).toLowerCase()},
	{key: "image", title: "Image", className: "image", valueOf: fn => baseName(imageOf(fn))},
];

function tableColumns() {
	return TABLE_COLUMNS.filter(
		column => profile.facts.isDifferential || column.className !== "change");
}

function sortColumn() {
	const columns = tableColumns(), usual = columns[isComparing() ? 1 : 0];
	return columns.find(({key}) => key === state.sort) || usual;
}

/** The functions with samples that the search finds, in order. */
const listedFunctions = remembered(
	() => [functionCosts(), matches(), state.sort, state.reverse, state.basis], () => {
		const found = matches(), {valueOf} = sortColumn(), sign = state.reverse === "yes" ? -1 : 1;
		const rows = functionCosts().rows.flatMap((costs, fn) =>
			costs && hasSamples(costs.total) && profile.facts.functions[fn][0] !== Kind.PROCESS &&
			(!found || found.isListed[fn]) ? [{fn, value: valueOf(fn, costs), costs}] : []);
		rows.sort((a, b) => a.value === b.value ? b.costs.total[WEIGHT] - a.costs.total[WEIGHT]
			: (a.value < b.value) === (typeof a.value === "string") ? -sign : sign);
		return rows.map(({fn}) => fn);
	});

/** The user's, if that has kept samples; else the table's first. 0 if there is none. */
function chosenFunction() {
	const fn = indexIn(state.fn, profile.facts.functions), costs = functionCosts().rows[fn];
	return (costs && hasSamples(costs.total) && fn) || listedFunctions()[0] || 0;
}

/** @param {Cost} cost */
function makeCostCells(cost) {
	const cell = makeCostCell(cost);
	if (isComparing() && cost[OLD + SAMPLES] && !cost[SAMPLES])
		cell.append(make("span", "faint", "gone"));
	return [cell, ...profile.facts.isDifferential ? [makeChangeCell(cost)] : []];
}

/** @param {number} fn @param {number} position */
function makeTableRow(fn, position) {
	const {self, total} = functionCosts().row(fn);
	const cells = [...makeCostCells(self), ...makeCostCells(total), ...makeNameCells(fn)];
	cells.forEach(cell => cell.setAttribute("role", "gridcell"));
	const row = make("div", "row", ...cells);
	row.id = `function-${fn}`;
	row.style.top = `${position * TABLE_ROW_HEIGHT}px`;
	row.setAttribute("role", "row");
	row.setAttribute("aria-rowindex", String(position + 2));
	row.setAttribute("aria-selected", String(fn === chosenFunction()));
	row.onclick = () => changeState({fn: String(fn)});
	return row;
}

function drawTableRows() {
	const functions = listedFunctions(), {scrollTop, clientHeight} = byId("table");
	const first = Math.max(0, Math.floor(scrollTop / TABLE_ROW_HEIGHT) - 5);
	const shown = functions.slice(first, first + Math.ceil(clientHeight / TABLE_ROW_HEIGHT) + 10);
	byId("table-rows").replaceChildren(...shown.map((fn, i) => makeTableRow(fn, first + i)),
		...functions.length ? [] : [make("p", "message", "No function matches.")]);
}

/** A frame with no cost of its own lies in the table's tail, which says nothing. */
const scrollToChosenRow = remembered(() => [state.fn, listedFunctions(), state.panes], () => {
	const table = byId("table"), room = table.clientHeight - TABLE_HEAD_HEIGHT;
	const fn = chosenFunction(), at = listedFunctions().indexOf(fn);
	const isInTail = at < 0 || !sortColumn().valueOf(fn, functionCosts().row(fn));
	const isInUse = document.activeElement === table;
	const top = isInTail && !isInUse ? 0 : Math.max(0, at) * TABLE_ROW_HEIGHT;
	table.scrollTop = clamp(table.scrollTop, top + TABLE_ROW_HEIGHT - room, top);
});

/** @param {number} step */
function moveInTable(step) {
	const functions = listedFunctions(), at = functions.indexOf(chosenFunction());
	if (functions.length)
		changeState({fn: String(functions[clamp(at + step, 0, functions.length - 1)])}, "table");
}

/** @param {TableColumn} column */
function sortBy(column) {
	const isReversed = column === sortColumn() && state.reverse !== "yes";
	changeState({sort: column.key, reverse: isReversed ? "yes" : "no"});
	byId("table").scrollTop = 0;
}

function setUpTable() {
	for (const column of tableColumns()) {
		const heading = make("span", column.className, makeButton("", () => sortBy(column)));
		heading.id = `sort-${column.key}`;
		heading.setAttribute("role", "columnheader");
		byId("table-head").append(heading);
	}
	byId("table").onscroll = drawTableRows;
	byId("no-inlines").onclick = () => changeState({inlines: "no", zoom: ""});
	bindKeys(byId("table"), {
		"ArrowUp": () => moveInTable(-1),
		"ArrowDown": () => moveInTable(1),
		"PageUp": () => moveInTable(-10),
		"PageDown": () => moveInTable(10),
		"Home": () => moveInTable(-Infinity),
		"End": () => moveInTable(Infinity),
	});
}

function renderTable() {
	for (const column of tableColumns()) {
		const heading = byId(`sort-${column.key}`), isSorted = column === sortColumn();
		const rises = (state.reverse === "yes") !== ["name", "image"].includes(column.key);
		heading.children[0].textContent = column.title + (!isSorted ? "" : rises ? " ▴" : " ▾");
		heading.setAttribute("aria-sort", !isSorted ? "none" : rises ? "ascending" : "descending");
	}
	byId("inlines-remark").hidden = state.inlines === "no" || !usedKinds().has(Kind.INLINED);
	const {length} = listedFunctions();
	byId("table").setAttribute("aria-rowcount", String(length + 1));
	byId("table").setAttribute("aria-activedescendant", `function-${chosenFunction()}`);
	byId("table-rows").style.height = `${length * TABLE_ROW_HEIGHT}px`;
	scrollToChosenRow();
	drawTableRows();
}
