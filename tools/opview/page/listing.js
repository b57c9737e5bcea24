"use strict";
// A function's source or assembly, with the costs of the kept samples.

/** @typedef {"source" | "assembly"} ListingKind */

const KEYWORDS = "auto|break|case|catch|class|const|continue|def|default|do|else|enum|final|fn|" +
	"for|func|function|goto|if|let|match|new|private|protected|public|return|static|struct|" +
	"switch|template|throw|try|typename|var|void|while";
/** The groups are remarks, literals and words. @type {Record<ListingKind, RegExp>} */
const TOKENS = {
	source: new RegExp(String.raw`(//.*|/\*.*?(?:\*/|$)|^\s*\*(?: .*|/|$))|` +
		String.raw`("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)')|\b(${KEYWORDS})\b`, "g"),
	assembly: /(# .*)|(<.*>)|^(\S+)/g,
};
const TOKEN_CLASSES = ["faint", "literal", "word"];

/** @param {string} text @param {ListingKind} kind */
function makeCode(text, kind) {
	const code = make("code", "");
	// Splitting gives the text between tokens, each time followed by all three groups.
	text.split(TOKENS[kind]).forEach((part, i) => {
		if (part)
			code.append(i % 4 ? make("span", TOKEN_CLASSES[i % 4 - 1], part) : part);
	});
	return code;
}

/** @param {number} fn @param {ListingKind} kind @returns {Block[]} */
function blocksOf(fn, kind) {
	const blocks = (profile.facts[kind] || {})[fn];
	return Array.isArray(blocks) && shownSides()[0] === NEW ? blocks : [];
}

/** @param {number} fn @param {ListingKind} kind */
function whyNoListing(fn, kind) {
	const listings = profile.facts[kind], own = profile.facts.functions[fn][0];
	if (!listings)
		return "This page was made without source and assembly.";
	if (own === Kind.GAP)
		return "This is no function: it stands for frames that are missing.";
	if (shownSides()[0] === OLD || (isComparing() && !functionCosts().row(fn).total[SAMPLES]))
		return "Only the new profile's functions are listed.";
	if (own === Kind.INLINED && kind === "assembly")
		return "It was only inlined, so its instructions are in its callers.";
	const found = listings[fn];
	if (!found)
		return `Only hotter functions have their ${kind} in this page; opannotate lists any.`;
	if (typeof found === "string")
		return `No ${kind}: ${found}.`;
	return kind === "source" ? "No line information was found for it."
		: "Its machine code was neither in the archive nor where this page was made.";
}

/**
 * @param {Block} block @param {ListingKind} kind @param {Tally} tally
 * @param {(place: number) => number} heatOf From 0 to 1.
 */
function makeBlock({title, remark, rows}, kind, tally, heatOf) {
	const hasTotals = !profile.samples.lacksCallPlaces;
	const digits = rows.reduce((most, [, where]) => Math.max(most, where.length), 0);
	const indent = rows.reduce(
		(least, [, , text]) => text.trim() ? Math.min(least, text.search(/\S/)) : least, Infinity);
	const heading = make("span", "name faint", baseName(title));
	heading.title = title;
	const element = make("div", "listing",
		make("div", "row heads", make("b", "cost", "Self"),
			hasTotals ? make("b", "cost", "Total") : "", heading),
		remark && make("p", "remark", remark));
	for (const [place, where, text, origin] of rows) {
		const {self, total} = tally.row(place);
		const row = make("div", "row", makeCostCell(self), hasTotals ? makeCostCell(total) : "",
			make("span", "where", (where || "⋮").padStart(digits)),
			makeCode(text.slice(indent), kind), origin ? make("span", "origin", origin) : "");
		if (heatOf(place))
			row.style.background = `rgba(var(--heat), ${0.05 + 0.3 * heatOf(place)})`;
		row.classList.toggle("hottest", heatOf(place) === 1);
		element.append(row);
	}
	return element;
}

/** @param {number} fn @param {ListingKind} kind @returns {HTMLElement[]} */
function makeListing(fn, kind) {
	const blocks = blocksOf(fn, kind);
	if (!blocks.length)
		return [make("p", "message", whyNoListing(fn, kind))];
	const tally = kind === "source" ? lineCosts() : instructionCosts();
	const measure = profile.samples.lacksCallPlaces ? "self" : "total";
	/** @param {number} place */
	const weightOf = place => tally.row(place)[measure][WEIGHT];
	const most = blocks.flatMap(block => block.rows)
		.reduce((weight, [place]) => Math.max(weight, weightOf(place)), 0);
	return blocks.map(
		block => makeBlock(block, kind, tally, place => shareOf(weightOf(place), most)));
}
