"use strict";
// Choosing a range of time: by dragging, by keys, or by typing its ends.

/** How near, in pixels, a press must be to take hold of an end of the range. */
const GRIP = 5;
/** With more nodes than this, the rest of the page follows a drag only at its end. */
const LIVE_DRAG_NODES = 200000;

const ranging = {
	/** @type {{anchor: number, x: number, hasMoved: boolean} | undefined} */
	drag: undefined,
	isTyping: false,
};

/** @param {Stretch | undefined} range */
function showRange(range) {
	const {from, to} = shownStretch(), whole = wholeStretch();
	byId("shades").hidden = !range;
	// An end that is left empty stays so: the user may be about to type it.
	for (const end of /** @type {const} */ (["from", "to"]))
		if (fieldById(end).value || !ranging.isTyping)
			fieldById(end).value = range ? momentText(range[end]) : "";
	fieldById("from").placeholder = momentText(whole.from);
	fieldById("to").placeholder = momentText(whole.to);
	byId("range-unit").hidden = showsClock();
	if (!range)
		return;
	/** @param {number} time */
	const widthOf = time => `${100 * clamp(time / (to - from), 0, 1)}%`;
	byId("shade-before").style.width = widthOf(range.from - from);
	byId("shade-after").style.width = widthOf(to - range.to);
}

/** @returns {number} About a pixel's worth of time, which the ends of ranges are multiples of. */
function rangeStep() {
	const {from, to} = shownStretch(), {tick, isExact} = profile.samples;
	return Math.max(roundStep((to - from) / byId("axis").clientWidth / 2), isExact ? 1 : tick);
}

/** @param {number} x In the window. */
function timeAt(x) {
	const {left, width} = byId("axis").getBoundingClientRect(), {from, to} = shownStretch();
	return from + clamp((x - left) / width, 0, 1) * (to - from);
}

/** @param {number} one @param {number} other @returns {Stretch} */
function rangeBetween(one, other) {
	const step = rangeStep(), from = Math.round(Math.min(one, other) / step) * step;
	return {from, to: Math.max(from + step, Math.round(Math.max(one, other) / step) * step)};
}

/** @param {number} x @returns {number | undefined} The other end, if one of the range's is here. */
function oppositeEnd(x) {
	const range = parseStretch(state.range), low = timeAt(x - GRIP), high = timeAt(x + GRIP);
	if (range && low <= range.to && range.to <= high)
		return range.from;
	return range && low <= range.from && range.from <= high ? range.to : undefined;
}

/** @param {PointerEvent} event */
function startDrag(event) {
	if (event.button || !(event.target instanceof HTMLCanvasElement) || !hasTimes())
		return;
	const end = oppositeEnd(event.clientX);
	const anchor = end === undefined ? timeAt(event.clientX) : end;
	ranging.drag = {anchor, x: event.clientX, hasMoved: false};
	event.target.setPointerCapture(event.pointerId);
	hideTooltip();
}

/** @param {PointerEvent} event */
function hoverLane({target, clientX, clientY}) {
	const entry = timeline.rows.find(({canvas}) => canvas === target);
	if (target instanceof HTMLCanvasElement)
		target.style.cursor = oppositeEnd(clientX) === undefined ? "" : "ew-resize";
	if (entry && hasTimes() && (entry.lane.counter || entry.lane.tracks.length))
		showTooltip(clientX, clientY,
			...describeBin(entry.lane, entry.canvas.clientWidth, timeAt(clientX)));
	else
		hideTooltip();
}

/** @param {PointerEvent} event */
function followPointer(event) {
	const {drag} = ranging;
	if (!drag) {
		hoverLane(event);
		return;
	}
	drag.hasMoved = drag.hasMoved || Math.abs(event.clientX - drag.x) > 2;
	const range = rangeBetween(drag.anchor, timeAt(event.clientX));
	if (drag.hasMoved && profile.tree.count < LIVE_DRAG_NODES)
		changeState({range: stretchText(range)}, "preview");
	else if (drag.hasMoved)
		showRange(range);
}

/** @param {PointerEvent} event */
function endDrag(event) {
	const {drag} = ranging;
	ranging.drag = undefined;
	if (drag)
		changeState({range: drag.hasMoved
			? stretchText(rangeBetween(drag.anchor, timeAt(event.clientX))) : ""});
}

/** @param {number} shift @param {number} growth Both are parts of the range's length. */
function nudgeRange(shift, growth) {
	const shown = shownStretch(), range = parseStretch(state.range);
	const {from, to} = range || {from: shown.from, to: shown.from + (shown.to - shown.from) / 10};
	const length = clamp((to - from) * (1 + growth), rangeStep(), shown.to - shown.from);
	const move = range ? Math.sign(shift) * Math.max(Math.abs(shift) * length, rangeStep()) : 0;
	const start = clamp((from + to - length) / 2 + move, shown.from, shown.to - length);
	if (hasTimes())
		changeState({range: stretchText(rangeBetween(start, start + length))}, "range");
}

/** @param {string} text Empty if all is well. */
function showRangeProblem(text) {
	fieldById("to").setCustomValidity(text);
	byId("range-problem").textContent = text;
}

function takeTypedRange() {
	const fields = ["from", "to"].map(fieldById), whole = wholeStretch();
	const near = parseStretch(state.range) || shownStretch();
	const from = fields[0].value ? parseMoment(fields[0].value, near.from) : whole.from;
	const to = fields[1].value ? parseMoment(fields[1].value, near.to) : whole.to;
	const range = parseStretch(stretchText({from, to}));
	// While one end has passed the other, the user may be on the way to mend that.
	if (!range || from >= whole.to || to <= whole.from) {
		const clock = datedRecordings().length ? ", or times of day such as 14:05:30" : "";
		showRangeProblem(isNaN(from + to) ? `Give the range's ends in seconds${clock}.`
			: "The range must end after it starts, and lie within the recording: " +
			`${momentsText(whole, " to ")}.`);
		return;
	}
	ranging.isTyping = true;
	changeState({range: fields[0].value || fields[1].value ? stretchText(range) : ""});
	ranging.isTyping = false;
}

/**
 * What is typed next replaces the number, as it does after Tab.
 * @param {MouseEvent} event
 */
function selectField(event) {
	if (!(event.target instanceof HTMLInputElement) || event.target === document.activeElement)
		return;
	event.preventDefault();
	event.target.focus();
	event.target.select();
}

function setUpRange() {
	const sheet = byId("lane-sheet");
	sheet.onpointerdown = startDrag;
	sheet.onpointermove = followPointer;
	sheet.onpointerup = endDrag;
	sheet.onpointerleave = hideTooltip;
	sheet.onpointercancel = () => {
		ranging.drag = undefined;
		changeState({});
	};
	byId("from").onchange = byId("to").onchange = takeTypedRange;
	byId("from").onmousedown = byId("to").onmousedown = selectField;
	byId("range-fields").style.visibility = hasTimes() ? "" : "hidden";
	byId("magnify").onclick = () => changeState({span: isMagnified() ? "" : state.range});
	bindKeys(byId("axis"), {
		"ArrowLeft": () => nudgeRange(-0.5, 0),
		"ArrowRight": () => nudgeRange(0.5, 0),
		"+": () => nudgeRange(0, 1),
		"-": () => nudgeRange(0, -0.5),
		"Escape": () => changeState({range: ""}),
	});
}

/** Whether the timeline is zoomed, and no other range waits to be zoomed to. */
function isMagnified() {
	return Boolean(state.span) && (!state.range || state.range === state.span);
}

function renderRange() {
	showRange(parseStretch(state.range));
	showRangeProblem("");
	fieldById("magnify").disabled = !state.range && !state.span;
	press(byId("magnify"), isMagnified());
}
