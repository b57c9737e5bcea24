"use strict";
// The line between the graph and the table, which can be dragged or moved by keys.

/** @returns {number} The graph's part of the height that the two have, in percent. */
function graphPercent() {
	return clamp(Number(state.split) || Number(DEFAULT_STATE.split), 10, 90);
}

/** @param {number} percent @param {string} how */
function moveDivider(percent, how) {
	changeState({split: String(clamp(Math.round(percent), 10, 90))}, how);
}

function setUpDivider() {
	const divider = byId("divider");
	divider.onpointerdown = event => divider.setPointerCapture(event.pointerId);
	divider.onpointermove = event => {
		const {top, height} = byId("panes-below").getBoundingClientRect();
		if (divider.hasPointerCapture(event.pointerId))
			moveDivider(100 * (event.clientY - top) / height, "preview");
	};
	divider.onpointerup = () => changeState({});
	bindKeys(divider, {
		"ArrowUp": () => moveDivider(graphPercent() - 5, "divider"),
		"ArrowDown": () => moveDivider(graphPercent() + 5, "divider"),
	});
}

/** @param {boolean} isShown */
function renderDivider(isShown) {
	byId("divider").hidden = !isShown;
	byId("divider").setAttribute("aria-valuenow", String(graphPercent()));
	byId("panes-below").style.setProperty("--split", String(graphPercent()));
}
