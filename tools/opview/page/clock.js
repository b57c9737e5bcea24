"use strict";
// Between the time axis, which leaves out the time in which nothing was recorded, and the clock.

const SECOND = 1e9, DAY_MS = 86400e3;
/** In seconds. */
const CLOCK_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600,
	43200, 86400];

/** In the order of the axis. The two sides of a difference share it, so it has no one clock. */
const datedRecordings = remembered(() => [], () => {
	const {recordings, isDifferential} = profile.facts;
	return isDifferential || !hasTimes() || recordings.some(({startedMs}) => !startedMs) ? []
		: [...recordings].sort((a, b) => a.offset - b.offset);
});

function showsClock() {
	return datedRecordings().length > 0 &&
		(state.clock ? state.clock === "yes" : profile.facts.hasClockSelection);
}

/** @param {number} time On the axis. @returns {number} Milliseconds since 1970. */
function clockAt(time) {
	const all = datedRecordings();
	const begun = countWhile(all.length, i => all[i].offset <= time);
	const {startedMs, offset} = all[Math.max(0, begun - 1)];
	return startedMs + (time - offset) / 1e6;
}

/** @param {number} ms @returns {number} A time in a gap gives the end of that. */
function axisTimeOf(ms) {
	const all = datedRecordings();
	const at = Math.max(0, countWhile(all.length, i => all[i].startedMs <= ms) - 1);
	return clamp(Math.round(all[at].offset + (ms - all[at].startedMs) * 1e6), 0,
		at + 1 < all.length ? all[at + 1].offset : Infinity);
}

/** @param {number} ms @returns {string} Local time, as since: takes it. */
function dateAndTimeText(ms) {
	const local = new Date(Math.round(ms) - new Date(ms).getTimezoneOffset() * 60e3);
	return local.toISOString().slice(0, 23).replace("T", " ").replace(/\.000$/, "");
}

/** @param {number} time On the axis. */
function momentText(time) {
	return showsClock() ? dateAndTimeText(clockAt(time)).slice(11) : secondsText(time);
}

/** @param {Stretch} stretch @param {string} between */
function momentsText({from, to}, between) {
	return showsClock() ? dateAndTimeText(clockAt(from)) + between + momentText(to)
		: `${secondsText(from)}${between}${secondsText(to)} s`;
}

/**
 * @param {string} text Seconds on the axis, or a time of day, on the day that is nearest to `near`.
 * @param {number} near
 * @returns {number} NaN if it is neither.
 */
function parseMoment(text, near) {
	const typed = text.trim().replace(",", ".");
	const found = /^(\d\d?):([0-5]\d)(?::([0-5]\d(?:\.\d*)?))?$/.exec(typed);
	if (!found)
		return /^[\d.e]+ ?s?$/.test(typed) ? Number(typed.replace("s", "")) * SECOND : NaN;
	if (!datedRecordings().length || Number(found[1]) > 24)
		return NaN;
	const nearMs = clockAt(near);
	const ms = new Date(nearMs).setHours(Number(found[1]), Number(found[2]), 0, 0) +
		1000 * Number(found[3] || 0);
	return axisTimeOf(ms - DAY_MS * Math.round((ms - nearMs) / DAY_MS));
}

/** @param {Stretch} stretch @param {number} least @returns {{time: number, label: string}[]} */
function clockTicks({from, to}, least) {
	const seconds = CLOCK_STEPS.find(step => step * SECOND >= least) ||
		86400 * Math.ceil(least / SECOND / 86400);
	const stepMs = least < SECOND / 2 ? Math.max(1, roundStep(least) / 1e6) : 1000 * seconds;
	const ticks = [];
	for (let time = from; time < to && ticks.length < 200;) {
		const zoneMs = new Date(clockAt(time)).getTimezoneOffset() * 60e3;
		const ms = Math.ceil((clockAt(time) - zoneMs) / stepMs) * stepMs + zoneMs;
		time = Math.max(time, axisTimeOf(ms));
		const text = dateAndTimeText(clockAt(time)).slice(0, stepMs < 1000 ? 23 : 19);
		ticks.push({time, label: text.endsWith(" 00:00:00") ? text.slice(0, 10)
			: seconds < 60 ? text.slice(11) : text.slice(11, 16)});
		time += 0.75 * least;
	}
	return ticks;
}
