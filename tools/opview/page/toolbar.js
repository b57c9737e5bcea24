"use strict";
// The search, the switches, the filters in force and the legend.

/** @type {(keyof State)[]} */
const CHOICES = ["basis", "widths", "panes", "theme"];

let isDeleting = false;

function toggleInverted() {
	changeState({inverted: state.inverted === "yes" ? "no" : "yes", zoom: ""});
}

const matchedText = remembered(() => [matches(), keptSums(), state.search], () => {
	const found = matches(), cost = noCost();
	if (!found)
		return state.search.trim() && "not a regular expression";
	for (const node of found.nodes)
		keptSums().add(cost, node, profile.tree.endOf[node]);
	if (!hasSamples(cost))
		return "no match";
	return isComparing()
		? `${percentText(shareOfKept(cost, OLD))} → ${percentText(shareOfKept(cost))} matched`
		: `${percentText(shareOfKept(cost))} matched (${countText(countOf(cost))})`;
});

/** @param {string} text @param {Partial<State>} undoing */
function makeFilterChip(text, undoing) {
	const drop = () => {
		changeState(undoing);
		byId("flame").focus({preventScroll: true});
	};
	const chip = makeButton("", drop, make("span", "clipped", text), "×");
	chip.setAttribute("aria-label", `Drop ${text}`);
	return chip;
}

function makeFilterChips() {
	const range = parseStretch(state.range), lanes = chosenLanes(), focus = focusedFunction();
	const zoomed = boxTree().follow(state.zoom), chips = [];
	if (range)
		chips.push(makeFilterChip(momentsText(range, "–"), {range: ""}));
	if (lanes.length)
		chips.push(makeFilterChip(lanes.map(lane => lane.label).join(", "), {lanes: ""}));
	if (focus)
		chips.push(makeFilterChip(`focus: ${labelOf(focus)}`, {focus: "", zoom: ""}));
	if (zoomed.depth)
		chips.push(makeFilterChip(`zoom: ${labelOf(zoomed.fn)}`, {zoom: ""}));
	return chips;
}

const usedKinds = remembered(() => [], () => new Set(profile.tree.frames.kind));

function makeLegend() {
	const [less, more] =
		comparesCosts() ? ["costs less", "costs more"] : ["smaller share", "larger share"];
	const changes = [[tint(BETTER_HUE, 90, 1), less], [tint(WORSE_HUE, 90, 1), more]];
	const kinds = LOOKS.flatMap(([name, hue, saturation], kind) =>
		usedKinds().has(kind) && kind !== Kind.PROCESS ? [[vivid(hue, saturation, 1), name]] : []);
	const keys = isComparing() ? changes : kinds;
	return keys.map(([colour, name]) => make("span", "", makeSwatch(colour), name));
}

/** Typing on belongs to one step, and so does deleting and typing again. Replacing is a new one. */
function followSearch() {
	const {value} = fieldById("search"), old = state.search;
	const isLonger = value.length > old.length && value.startsWith(old);
	const isShorter = value.length === old.length - 1 && old.startsWith(value);
	if (!isLonger && !(isShorter && isDeleting))
		gesture = "";
	isDeleting = isShorter;
	changeState({search: value}, "search");
}

function setUpToolbar() {
	const search = fieldById("search");
	search.oninput = followSearch;
	search.onblur = () => {
		gesture = "";
	};
	byId("clock").hidden = !datedRecordings().length;
	byId("clock").onclick = () => changeState({clock: showsClock() ? "no" : "yes"});
	search.onkeydown = event => {
		if (event.key === "Enter")
			zoomToMatch(event.shiftKey ? -1 : 1);
		if (event.key === "Escape") {
			changeState({search: ""});
			byId("flame").focus({preventScroll: true});
		}
	};
	byId("inverted").onclick = toggleInverted;
	byId("inlines").onclick =
		() => changeState({inlines: state.inlines === "no" ? "yes" : "no", zoom: ""});
	byId("inlines").hidden = !usedKinds().has(Kind.INLINED);
	for (const key of CHOICES)
		byId(key).onchange = () => changeState({[key]: fieldById(key).value});
}

function renderToolbar() {
	fieldById("search").value = state.search;
	byId("matched").textContent = matchedText();
	press(byId("inverted"), state.inverted === "yes");
	press(byId("inlines"), state.inlines !== "no");
	press(byId("clock"), showsClock());
	for (const key of CHOICES)
		fieldById(key).value = state[key];
	byId("basis").hidden = byId("widths").hidden = !isComparing();
	fieldById("basis").value = comparesCosts() ? "cost" : "share";
	fieldById("basis").disabled = !hasKnownCosts();
	byId("filters").replaceChildren(...makeFilterChips());
	byId("legend").replaceChildren(...makeLegend());
}
