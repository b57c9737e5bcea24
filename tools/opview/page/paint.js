"use strict";
// The colours of frames, and the cells that tables show costs in.

/**
 * By kind, as in svg.c: a name, a hue and a saturation.
 * @type {[string, number, number][]}
 */
const LOOKS = [
	["native", 38, 88], ["kernel", 262, 70], ["JIT", 138, 50], ["interpreted", 80, 55],
	["inlined", 192, 62], ["unknown", 25, 14], ["missing frames", 354, 85], ["process", 220, 12],
];
const WORSE_HUE = 4, BETTER_HUE = 215, MATCH_HUE = 312;
const INK_ON_VIVID = "#14171b";
const PREFERS_DARK = matchMedia("(prefers-color-scheme: dark)");

function isDark() {
	return state.theme === "dark" || (state.theme !== "light" && PREFERS_DARK.matches);
}

/**
 * Text in the page's ink can be read on any of these.
 * @param {number} hue @param {number} saturation
 * @param {number} strength From 0, which is near the background, to 1.
 */
function tint(hue, saturation, strength) {
	return isDark() ? `hsl(${hue}, ${saturation * 0.72}%, ${19 + 16 * strength}%)`
		: `hsl(${hue}, ${saturation}%, ${92 - 26 * strength}%)`;
}

/**
 * These take dark text in either theme: darker ones would be hard to tell apart.
 * @param {number} hue @param {number} saturation @param {number} strength From 0 to 1.
 */
function vivid(hue, saturation, strength) {
	return isDark() ? `hsl(${hue}, ${saturation * 0.7}%, ${75 - 6 * strength}%)`
		: `hsl(${hue}, ${saturation}%, ${81 - 10 * strength}%)`;
}

/** @param {number} kind @returns {string} For swatches and plots, which carry no text. */
function kindColour(kind) {
	const [, hue, saturation] = LOOKS[kind];
	return `hsl(${hue}, ${saturation * (isDark() ? 0.7 : 0.9)}%, 60%)`;
}

/** @param {Cost} cost A change that few samples stand behind is paler. */
function changeColour(cost) {
	const [before, after] = comparedValues(cost);
	const size = shareOf(Math.abs(after - before), Math.max(before, after));
	const trust = Math.min(1, size * Math.sqrt(cost[SAMPLES] + cost[OLD + SAMPLES]) / 6);
	const strength = size ** 0.75 * trust;
	return tint(after > before ? WORSE_HUE : BETTER_HUE, 90 * Math.min(1, 4 * strength),
		0.08 + 0.92 * strength);
}

/**
 * Shades tell neighbours apart, and hues one library from the next.
 * @param {Box} box
 * @returns {{fill: string, isVivid?: true}}
 */
function boxColour(box) {
	const found = matches(), kind = box.kind(), [, hue, saturation] = LOOKS[kind];
	if (found && found.isMatch[box.fn])
		return {fill: vivid(MATCH_HUE, 100, 1), isVivid: true};
	if (isComparing())
		return {fill: found ? tint(0, 0, 0.1) : changeColour(box.cost)};
	if (found || kind === Kind.PROCESS)
		return {fill: tint(hue, saturation * 0.5, 0.15)};
	const shift = kind === Kind.NATIVE ? profile.facts.functions[box.fn][1] * 7 % 17 - 11 : 0;
	return {fill: vivid(hue + shift, saturation, box.fn * 7 % 11 / 10), isVivid: true};
}

/** @param {string} colour */
function makeSwatch(colour) {
	const swatch = make("span", "swatch");
	swatch.style.background = colour;
	return swatch;
}

/** @param {Cost} cost */
function makeCostCell(cost) {
	const cell = make("span", "cost"), share = shareOfKept(cost);
	if (cost[SAMPLES])
		cell.append(make("small", "", countText(countOf(cost))), " ",
			make("span", "", percentText(share)));
	cell.style.setProperty("--share", `${100 * share}%`);
	return cell;
}

/** @param {Cost} cost */
function makeChangeCell(cost) {
	const change = changeOf(cost), className = `change ${change > 0 ? "worse" : "better"}`;
	return make("span", className, change ? changeText(change) : "");
}

/** @param {number} fn @returns {HTMLElement[]} Its name and its image. */
function makeNameCells(fn) {
	const swatch = makeSwatch(kindColour(profile.facts.functions[fn][0]));
	const name = make("span", "name clipped", swatch, labelOf(fn));
	const image = make("span", "image clipped", baseName(imageOf(fn)));
	name.title = nameOf(fn);
	image.title = imageOf(fn);
	return [name, image];
}
