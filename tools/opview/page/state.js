"use strict";
// The view, which is kept in the address so that a link shares it and Back undoes a step.

const DEFAULT_STATE = {
	event: "0",
	/** FROM-TO in seconds, as time: takes it. */
	range: "",
	/** Likewise: what the timeline spans. */
	span: "",
	/** Whether the axis shows the time of day. Empty: only if since: or until: was given. */
	clock: "",
	/** The ids of the chosen processes and threads. */
	lanes: "",
	/** As the tags of these names. */
	state: "all",
	idle: "yes",
	search: "",
	inverted: "no",
	inlines: "yes",
	/** The function that the graph starts from. */
	focus: "",
	/** The functions from there to the frame that fills the width. */
	zoom: "",
	fn: "",
	tab: "",
	sort: "",
	reverse: "no",
	basis: "cost",
	widths: "both",
	panes: "all",
	split: "56",
	theme: "auto",
};

/** @typedef {typeof DEFAULT_STATE} State */
/** @typedef {{from: number, to: number}} Stretch In nanoseconds; `to` is left out. */

const STATE_KEYS = /** @type {(keyof State)[]} */ (Object.keys(DEFAULT_STATE));
const NO_FILTERS = {range: "", span: "", lanes: "", search: "", focus: "", zoom: "",
	state: "all", idle: "yes"};
const state = {...DEFAULT_STATE};

/** What made the last step, for as long as more of the same belongs to that step. */
let gesture = "";

function readAddress() {
	gesture = "";
	const given = new URLSearchParams(location.hash.slice(1));
	for (const key of STATE_KEYS)
		state[key] = given.get(key) || DEFAULT_STATE[key];
}

/**
 * @param {Partial<State>} changes
 * @param {string} [how] A "preview" leaves the address alone. Any other word names a gesture, such
 *     as typing, whose changes in a row Back undoes as one.
 */
function changeState(changes, how = "") {
	Object.assign(state, changes);
	const changed = STATE_KEYS.filter(key => state[key] !== DEFAULT_STATE[key]);
	const fragment = new URLSearchParams(changed.map(key => [key, state[key]])).toString();
	render();
	if (how === "preview" || fragment === location.hash.slice(1))
		return;
	history[how && how === gesture ? "replaceState" : "pushState"](null, "", `#${fragment}`);
	gesture = how;
}

/** @param {string} text @param {unknown[]} list @returns {number} 0 if it is none of the list's. */
function indexIn(text, list) {
	return /^\d+$/.test(text) && Number(text) < list.length ? Number(text) : 0;
}

function eventNumber() {
	return indexIn(state.event, profile.facts.events);
}

function chosenEvent() {
	return profile.facts.events[eventNumber()];
}

function focusedFunction() {
	return indexIn(state.focus, profile.facts.functions);
}

/**
 * Coarse times allow only whole ticks.
 * @param {string} text
 * @returns {Stretch | undefined}
 */
function parseStretch(text) {
	const tick = profile.samples.isExact ? 1 : profile.samples.tick;
	const [from, to] = text.split("-").map(seconds => Math.round(Number(seconds) * 1e9));
	if (!(from >= 0 && to > from && isFinite(to)))
		return undefined;
	return {from: Math.floor(from / tick) * tick, to: Math.ceil(to / tick) * tick};
}

/** @param {Stretch} stretch */
function stretchText({from, to}) {
	return `${secondsText(from)}-${secondsText(to)}`;
}
