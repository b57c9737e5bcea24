"use strict";
// The timeline's rows, and choosing processes and threads by them.

const timeline = {
	/** @type {Set<string>} The lanes that the user has opened or closed. */
	toggled: new Set(),
	/** @type {{lane: Lane, row: HTMLElement, canvas: HTMLCanvasElement, drawn?: unknown}[]} */
	rows: [],
};

const innermostLanes = remembered(() => [threadLanes()],
	() => flattenLane(threadLanes()).filter(lane => !lane.children.length).length);

/** @param {Lane} lane */
function isLaneOpen(lane) {
	const all = threadLanes();
	const isOpenAtFirst = lane === all || (lane.tracks.length > 0 && innermostLanes() <= 6);
	return isOpenAtFirst !== timeline.toggled.has(lane.id);
}

/** @param {Lane} lane */
function toggleLane(lane) {
	if (!timeline.toggled.delete(lane.id))
		timeline.toggled.add(lane.id);
	render();
	byId(`open-${lane.id}`).focus();
}

/** A link or Back may choose a lane that lies within closed ones. */
const openChosenLanes = remembered(() => [chosenLanes()], () => {
	/** @param {Lane} lane @returns {boolean} Whether it is chosen, or has one that is. */
	const open = lane => {
		const hasChosen = lane.children.filter(open).length > 0;
		if (hasChosen && !isLaneOpen(lane) && !timeline.toggled.delete(lane.id))
			timeline.toggled.add(lane.id);
		return hasChosen || chosenLanes().includes(lane);
	};
	open(threadLanes());
});

const scrollToChosenLane = remembered(() => [chosenLanes()], () => {
	const scroller = byId("lane-scroll"), {top, bottom} = scroller.getBoundingClientRect();
	const rows = timeline.rows.filter(({lane}) => chosenLanes().includes(lane))
		.map(({row}) => row.getBoundingClientRect());
	if (rows.length && !rows.some(row => row.top >= top + row.height && row.bottom <= bottom + 1))
		scroller.scrollTop += rows[0].bottom - bottom;
});

/** @param {Lane} lane @param {MouseEvent} event */
function chooseLane(lane, event) {
	const ids = chosenLanes().map(chosen => chosen.id), others = ids.filter(id => id !== lane.id);
	const isAdding = event.shiftKey || event.ctrlKey || event.metaKey;
	const isDropped = ids.includes(lane.id) && (isAdding || !others.length);
	const chosen = [...isAdding ? others : [], ...isDropped ? [] : [lane.id]];
	changeState({lanes: lane === threadLanes() ? "" : chosen.join(".")});
}

/** @param {Lane} lane @param {number} depth */
function addLaneRow(lane, depth) {
	const isOpen = isLaneOpen(lane);
	const twisty = lane.children.length
		? makeButton("twisty", () => toggleLane(lane), isOpen ? "▾" : "▸") : make("span", "twisty");
	if (lane.children.length) {
		twisty.id = `open-${lane.id}`;
		twisty.setAttribute("aria-label", `What is in ${lane.label}`);
		twisty.setAttribute("aria-expanded", String(isOpen));
	}
	const words = [make("span", "clipped", lane.label),
		make("small", "faint clipped", lane.detail), make("span", "figure faint")];
	const label = lane.tracks.length
		? makeButton("lane-label", event => chooseLane(lane, event), ...words)
		: make("span", "lane-label", ...words);
	label.title = `${lane.label} ${lane.detail}`;
	const name = make("div", "lane-name", twisty, label), canvas = make("canvas", "");
	name.style.paddingLeft = `${2 + 10 * depth}px`;
	const row = make("div", lane === threadLanes() ? "lane top" : "lane", name, canvas);
	timeline.rows.push({lane, row, canvas});
	byId("lanes").append(row);
	if (lane === threadLanes() && hasTimes())
		counterLanes().forEach(counter => addLaneRow(counter, 1));
	if (isOpen)
		lane.children.forEach(child => addLaneRow(child, depth + 1));
}

const buildLaneRows = remembered(() => [threadLanes(), [...timeline.toggled].join()], () => {
	const {scrollTop} = byId("lane-scroll");
	timeline.rows = [];
	byId("lanes").replaceChildren();
	addLaneRow(threadLanes(), 0);
	byId("lane-scroll").scrollTop = scrollTop;
});

/** Changes when what the lanes show does. */
const laneLook = remembered(
	() => [state.span, matches(), isDark(), byId("axis").clientWidth, devicePixelRatio],
	() => ({}));

function drawVisibleLanes() {
	const {top, bottom} = byId("lane-scroll").getBoundingClientRect(), look = laneLook();
	const due = timeline.rows.filter(({row, drawn}) => {
		const bounds = row.getBoundingClientRect();
		return drawn !== look && bounds.bottom > top && bounds.top < bottom;
	});
	for (const entry of due) {
		drawLane(entry.canvas, entry.lane);
		entry.drawn = look;
	}
}

/** @param {Lane} lane @returns {string} Its share of the range, or what its counter did there. */
function laneFigure(lane) {
	const whole = profile.facts.hasTimeSelection ? wholeStretch() : undefined;
	if (lane.counter)
		return counterText(lane.counter, parseStretch(state.range) || whole);
	/** @param {Lane} one */
	const weight = one => one.tracks.reduce((sum, track) => sum + weightsInRange()[track], 0);
	if (profile.facts.isDifferential || lane === threadLanes())
		return lane.tracks.length ? weightText(weight(lane)) : "";
	return lane.tracks.length ? percentText(shareOf(weight(lane), wholeWeightInRange())) : "";
}

/** For each track. */
const weightsInRange = remembered(() => [state.range, shownTracks()], () => {
	const {slots, entries} = profile.samples, weights = profile.facts.tracks.map(() => 0);
	const {from, to} = parseStretch(state.range) || {from: 0, to: Infinity};
	for (let entry = 0; entry < entries.count; entry++) {
		const slot = entries.slotOf[entry];
		if (slots.timeOf[slot] >= from && slots.timeOf[slot] < to)
			weights[slots.trackOf[slot]] += entries.weightOf[entry];
	}
	return weights.map((weight, track) => shownTracks()[track] ? weight : 0);
});

const wholeWeightInRange = remembered(() => [weightsInRange(), threadLanes()],
	() => threadLanes().tracks.reduce((sum, track) => sum + weightsInRange()[track], 0));

function setUpTimeline() {
	byId("lane-scroll").onscroll = drawVisibleLanes;
	setUpRange();
}

function renderTimeline() {
	openChosenLanes();
	buildLaneRows();
	scrollToChosenLane();
	for (const {lane, row} of timeline.rows) {
		const isChosen = chosenLanes().includes(lane);
		const label = row.querySelector("button.lane-label");
		row.classList.toggle("chosen", isChosen);
		row.getElementsByClassName("figure")[0].textContent = laneFigure(lane);
		if (label instanceof HTMLElement)
			press(label, isChosen);
	}
	renderRange();
	drawAxis(canvasById("axis"));
	drawVisibleLanes();
}
