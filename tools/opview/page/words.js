"use strict";
// Numbers and names as the page words them.

const TIME_UNIT = "nanoseconds";
const WHOLE_NUMBERS = new Intl.NumberFormat("en-US");

/** @param {number} count */
function countText(count) {
	return WHOLE_NUMBERS.format(Math.round(count));
}

/** @param {number} count @param {string} noun */
function counted(count, noun) {
	return `${countText(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} part @param {number} whole */
function shareOf(part, whole) {
	return whole ? part / whole : 0;
}

/** @param {number} share */
function percentText(share) {
	return share && share < 0.00005 ? "<0.01%" : `${(100 * share).toFixed(2)}%`;
}

/** @param {number} value @param {number} step @param {string[]} units */
function scaledText(value, step, units) {
	let unit = 0;
	for (; value >= step - 0.5 && unit + 1 < units.length; unit++)
		value /= step;
	return (unit && value < 100 ? value.toPrecision(3) : countText(value)) + units[unit];
}

/** @param {number} ns */
function durationText(ns) {
	return ns ? scaledText(ns, 1000, [" ns", " µs", " ms", " s"]) : "0 ms";
}

/** @param {number} ns With all of its digits. */
function secondsText(ns) {
	return (ns / 1e9).toFixed(9).replace(/\.?0+$/, "");
}

/** @param {number} weight Of the chosen event. */
function weightText(weight) {
	return chosenEvent().unit === TIME_UNIT
		? durationText(weight) : scaledText(weight, 1000, ["", " k", " M", " G", " T"]);
}

/** @param {number} change What comparedValues() differ by. */
function changeText(change) {
	const size = Math.abs(change);
	const text = comparesCosts() ? weightText(size) : `${(100 * size).toFixed(2)} pt`;
	return (change > 0 ? "+" : change < 0 ? "−" : "") + text;
}

/** @param {number} fn */
function nameOf(fn) {
	return profile.facts.functions[fn][2];
}

/** @param {number} fn */
function labelOf(fn) {
	return profile.facts.functions[fn][3] || nameOf(fn);
}

/** @param {number} fn */
function imageOf(fn) {
	return profile.facts.images[profile.facts.functions[fn][1]];
}

/** @param {string} path */
function baseName(path) {
	return path.startsWith("/") ? path.slice(path.lastIndexOf("/") + 1) : path;
}

/** @param {number} least @returns {number} 1, 2 or 5 times a power of ten. */
function roundStep(least) {
	const power = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
	return power * ([1, 2, 5].find(factor => factor * power >= least) || 10);
}
