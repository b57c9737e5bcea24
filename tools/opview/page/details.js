"use strict";
// All about the chosen function: its costs, callers and callees, and listings.

const TABS = /** @type {const} */ (["calls", "source", "assembly"]);
const MAX_LISTED_CALLS = 200;

/** Until the user chooses one, it is the source if there is any. */
function chosenTab() {
	const hasText = blocksOf(chosenFunction(), "source").some(({rows}) => rows.some(row => row[2]));
	return TABS.find(tab => tab === state.tab) || (hasText ? "source" : "calls");
}

/** @param {string} title @param {Tally} tally */
function makeCallList(title, tally) {
	const calls = tally.rows.flatMap((costs, fn) => costs ? [{fn, cost: costs.total}] : []);
	calls.sort(({cost: a}, {cost: b}) =>
		b[WEIGHT] - a[WEIGHT] || b[OLD + WEIGHT] - a[OLD + WEIGHT]);
	const rows = calls.slice(0, MAX_LISTED_CALLS).map(({fn, cost}) => {
		const follow = () => {
			changeState({fn: String(fn), tab: "calls"});
			byId("panel").focus({preventScroll: true});
		};
		const row = makeButton("row", follow, ...makeCostCells(cost), ...makeNameCells(fn));
		row.disabled = profile.facts.functions[fn][0] === Kind.PROCESS;
		return row;
	});
	const rest = calls.length - rows.length, noun = title.toLowerCase();
	return make("div", noun, make("h3", "", calls.length ? title : `No ${noun}`),
		...rows, rest ? make("p", "remark", `and ${countText(rest)} more`) : "");
}

/** Its result changes whenever it has drawn anew. */
const renderPanel = remembered(
	() => [chosenFunction(), chosenTab(), functionCosts(), state.basis, isDark()], () => {
		const fn = chosenFunction(), tab = chosenTab();
		if (tab === "calls") {
			const {callers, callees} = callsOf(fn);
			byId("panel").replaceChildren(makeCallList("Callers", callers),
				makeCallList("Callees", callees));
		} else {
			byId("panel").replaceChildren(...makeListing(fn, tab));
		}
		return {};
	});

const scrollToHottest = remembered(() => [renderPanel()], () => {
	const panel = byId("panel"), hottest = panel.querySelector(".hottest");
	const top = hottest instanceof HTMLElement ? hottest.offsetTop : 0;
	panel.scrollTo(0, top - panel.clientHeight / 2);
});

function toggleFocus() {
	const fn = chosenFunction();
	changeState({focus: fn === focusedFunction() ? "" : String(fn), fn: String(fn), zoom: ""});
}

function setUpDetails() {
	for (const tab of TABS)
		byId(`tab-${tab}`).onclick = () => changeState({tab});
	byId("focus").onclick = toggleFocus;
	byId("find").onclick =
		() => changeState({search: `"${labelOf(chosenFunction())}"`, fn: String(chosenFunction())});
}

/** @param {string} title @param {Cost} cost */
function costSummary(title, cost) {
	const before = isComparing() ? `${percentText(shareOfKept(cost, OLD))} → ` : "";
	return `${title} ${before}${percentText(shareOfKept(cost))}, ${weightText(cost[WEIGHT])}`;
}

function renderDetails() {
	const fn = chosenFunction(), {self, total} = functionCosts().row(fn);
	byId("details").style.visibility = fn ? "" : "hidden";
	if (!fn)
		return;
	byId("chosen-name").replaceChildren(labelOf(fn), " ",
		make("small", "faint", nameOf(fn) === labelOf(fn) ? "" : nameOf(fn)));
	byId("chosen-name").title = nameOf(fn);
	byId("chosen-facts").textContent = [costSummary("Self", self), costSummary("total", total),
		baseName(imageOf(fn))].filter(Boolean).join(" · ");
	byId("chosen-facts").title = imageOf(fn);
	for (const tab of TABS) {
		press(byId(`tab-${tab}`), tab === chosenTab());
		byId(`tab-${tab}`).classList.toggle("faint", tab !== "calls" && !blocksOf(fn, tab).length);
	}
	press(byId("focus"), fn === focusedFunction());
	scrollToHottest();
}
