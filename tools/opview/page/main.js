"use strict";
// Starts the page, and draws all of it from the state.

/** @returns {string} Why the graph has nothing to draw, if so. */
function whyEmpty() {
	const tree = boxTree();
	if (!hasSamples(keptSums().whole))
		return "No samples are in this selection.";
	if (tree.weight(tree.root))
		return "";
	const what = tree.focus ? `samples of ${labelOf(tree.focus)}` : "samples";
	const side = tree.sides.length > 1 || !isComparing() ? loneSideText() : `${state.widths} `;
	return `No ${side}${what} are in this selection.`;
}

function render() {
	document.documentElement.classList.toggle("dark", isDark());
	document.body.dataset.panes = state.panes;
	document.body.classList.toggle("differential", profile.facts.isDifferential);
	hideTooltip();
	renderHeader();
	renderTimeline();
	renderToolbar();
	renderStates();
	const emptiness = whyEmpty();
	const hasTable = !["graph", "timeline"].includes(state.panes) && hasSamples(keptSums().whole);
	const hasGraph = state.panes !== "table" && !emptiness;
	byId("empty").hidden = !emptiness;
	byId("empty").replaceChildren(emptiness, " ",
		makeButton("", () => changeState(NO_FILTERS), "Show everything"));
	byId("flame-scroll").hidden = !hasGraph;
	byId("dock").hidden = !hasTable;
	renderDivider(hasGraph && hasTable);
	if (hasGraph)
		renderFlame();
	if (hasTable) {
		renderTable();
		renderDetails();
	}
}

async function start() {
	await loadProfile();
	readAddress();
	setUpHeader();
	setUpTimeline();
	setUpToolbar();
	setUpStates();
	setUpFlame();
	setUpTable();
	setUpDetails();
	setUpDivider();
	bindKeys(document.body, {
		"/": () => fieldById("search").select(),
		"?": () => openDialog("help"),
		"0": () => changeState(NO_FILTERS),
		"f": toggleFocus,
		"i": toggleInverted,
		"n": () => zoomToMatch(1),
		"N": () => zoomToMatch(-1),
	});
	window.onpopstate = () => {
		readAddress();
		render();
	};
	window.onresize = PREFERS_DARK.onchange = render;
	byId("splash").hidden = true;
	byId("app").hidden = false;
	render();
}

start().catch(error => {
	byId("splash").hidden = false;
	byId("splash").textContent =
		`The profile cannot be shown: the file is damaged, or the browser is too old (${error}).`;
	throw error;
});
