"use strict";
// What the two sides of a difference are divided by, and whether the selection can be compared.

/** @param {boolean} isOld @returns {number} Its runs, or its seconds within the range. */
function divisorOf(isOld) {
	const {per, recordings, hasTimeSelection} = profile.facts, range = parseStretch(state.range);
	const whole = isOld ? chosenEvent().oldDivisor : chosenEvent().divisor;
	if (per !== "second" || !range)
		return whole;
	const bounds = hasTimeSelection ? wholeStretch() : {from: 0, to: Infinity};
	const from = Math.max(range.from, bounds.from), to = Math.min(range.to, bounds.to);
	const covered = recordings.filter(one => one.isOld === isOld).map(({offset, duration}) =>
		Math.min(to, offset + (duration || Infinity)) - Math.max(from, offset));
	return Math.min(whole, covered.reduce((sum, ns) => sum + Math.max(0, ns), 0) / 1e9);
}

/** By side: NEW or OLD. */
const divisors = remembered(() => [eventNumber(), state.range],
	() => [divisorOf(false), 0, divisorOf(true)]);

/** A side that the lanes or the range leave out has not changed: there is nothing to compare. */
const shownSides = remembered(() => [divisors(), state.lanes], () => {
	const {tracks, isDifferential} = profile.facts;
	const chosen = [NEW, OLD].filter(
		side => chosenTracks().some(track => tracks[track].isOld === (side === OLD)));
	const recorded = chosen.filter(side => divisors()[side] > 0);
	return !isDifferential ? [NEW] : recorded.length ? recorded : chosen;
});

function isComparing() {
	return shownSides().length > 1;
}

/** @returns {string} "old " or "new " if only that side of a difference is shown. */
function loneSideText() {
	if (!profile.facts.isDifferential || isComparing())
		return "";
	return shownSides()[0] === OLD ? "old " : "new ";
}

/** One process of several recordings stands for an unknown part of its side's runs or seconds. */
function hasKnownCosts() {
	return profile.facts.recordings.length <= 2 || chosenLanes().every(lane => lane.spansRuns);
}

function comparesCosts() {
	return state.basis !== "share" && hasKnownCosts();
}

/** @param {Cost} cost @returns {number[]} Old and new, for one run or one second. */
function dividedCosts(cost) {
	return [OLD, NEW].map(side => shareOf(cost[side + WEIGHT], divisors()[side]));
}

/** @param {Cost} cost @returns {number[]} Old and new: the costs, or the shares. */
function comparedValues(cost) {
	return comparesCosts() ? dividedCosts(cost) : [shareOfKept(cost, OLD), shareOfKept(cost)];
}

/** @param {Cost} cost */
function changeOf(cost) {
	const [before, after] = comparedValues(cost);
	return isComparing() ? after - before : 0;
}

/** @returns {string} The heading's verdict on all that is selected. */
function comparisonText() {
	if (!isComparing())
		return loneSideText() && `only the ${loneSideText()}side is selected`;
	if (!hasKnownCosts())
		return "these lanes are of some recordings only, so shares are compared";
	const [before, after] = dividedCosts(keptSums().whole);
	const sign = after < before ? "−" : "+";
	const change = before ? ` (${sign}${(100 * Math.abs(after / before - 1)).toFixed(1)}%)` : "";
	return `${weightText(before)} → ${weightText(after)} per ${profile.facts.per}${change}`;
}
