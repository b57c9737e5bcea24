"use strict";
// The view, which is kept in the address so that a link shares it and Back undoes a step.

const DEFAULT_STATE = {
	event: "0",
	/** FROM-TO in seconds, as time: takes it. */
	range: "",
	/** Likewise: what the timeline spans. */
	span: "",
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

function readAddress() {
	const given = new URLSearchParams(location.hash.slice(1));
	for (const key of STATE_KEYS)
		state[key] = given.get(key) || DEFAULT_STATE[key];
}

/**
 * @param {Partial<State>} changes
 * @param {"step" | "amend" | "preview"} [how] Whether Back undoes it, or the address is left alone.
 */
function changeState(changes, how = "step") {
	Object.assign(state, changes);
	const changed = STATE_KEYS.filter(key => state[key] !== DEFAULT_STATE[key]);
	const fragment = new URLSearchParams(changed.map(key => [key, state[key]])).toString();
	render();
	if (how !== "preview" && fragment !== location.hash.slice(1))
		history[how === "step" ? "pushState" : "replaceState"](null, "", `#${fragment}`);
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
