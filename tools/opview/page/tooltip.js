"use strict";
// The one tooltip, and what it says of a frame.

const MAX_TOOLTIP_NAME = 500;

/** @param {number} x @param {number} y @param {...(Node | string)} content */
function showTooltip(x, y, ...content) {
	const tooltip = byId("tooltip"), room = document.documentElement;
	tooltip.replaceChildren(...content);
	tooltip.hidden = false;
	const {offsetWidth: width, offsetHeight: height} = tooltip;
	const below = y + 18;
	tooltip.style.left = `${Math.max(4, Math.min(x + 12, room.clientWidth - width - 4))}px`;
	tooltip.style.top =
		`${below + height < room.clientHeight ? below : Math.max(4, y - height - 14)}px`;
}

function hideTooltip() {
	byId("tooltip").hidden = true;
}

/** @param {string} title @param {Cost} cost */
function makeTooltipRows(title, cost) {
	/** @param {...(Node | string)} cells */
	const row = (...cells) => make("tr", "", ...cells.map(cell => make("td", "", cell)));
	/** @param {number} side */
	const figures = side => [percentText(shareOfKept(cost, side)),
		...isElapsed() ? [] : [counted(cost[side + SAMPLES], "sample")],
		weightText(cost[side + WEIGHT])];
	if (!isComparing())
		return [row(title, ...figures(0))];
	return [row(`${title}, old`, ...figures(OLD)),
		row(`${title}, new`, ...figures(0), makeChangeCell(cost))];
}

/** @param {Box} box */
function kindsText(box) {
	if (box.fn === FUNCTION_TRUNCATED)
		return "The outer frames of these stacks could not be found.";
	if (box.fn === FUNCTION_PRUNED)
		return "Rare callers that were left out to keep the page small.";
	const all = box.cost[SAMPLES] + box.cost[OLD + SAMPLES];
	const kinds = box.samplesOfKind.flatMap((samples, kind) => !samples ? []
		: LOOKS[kind][0] + (samples < all ? ` ${percentText(samples / all)}` : ""));
	return box.fn ? [kinds.join(", "), imageOf(box.fn)].filter(Boolean).join(" · ") : "";
}

/** @param {Box} box */
function describeBox(box) {
	const name = nameOf(box.fn), everywhere = functionCosts().row(box.fn).total;
	const rows = [...makeTooltipRows("Total", box.cost),
		...makeTooltipRows("Self", boxTree().selfCost(box))];
	if (!isComparing() && everywhere[SAMPLES] > box.cost[SAMPLES])
		rows.push(...makeTooltipRows("Total in all stacks", everywhere));
	return [
		make("b", "", name.slice(0, MAX_TOOLTIP_NAME), name.length > MAX_TOOLTIP_NAME ? "…" : ""),
		make("p", "faint", kindsText(box)), make("table", "", ...rows),
	];
}
