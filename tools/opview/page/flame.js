"use strict";
// Draws the flame graph, root at the top, and lets the mouse and the keys move in it.

const FRAME_HEIGHT = 18, FLAME_MARGIN = 6;
/** In pixels. Narrower frames are drawn together as one faint strip. */
const MIN_FRAME_WIDTH = 1;

/** @typedef {{box: Box, x: number, width: number}} Placed */

const flame = {
	/** @type {Placed[][]} By depth, as far down as has been scrolled to, and a little more. */
	rows: [],
	/** @type {{x: number, width: number, count: number}[][]} */
	strips: [],
	/** @type {Box | undefined} Under the mouse, or where the keys have moved to. */
	cursor: undefined,
	/** @type {Box | undefined} */
	zoomed: undefined,
};

/** @param {number} width @param {number} depth How many rows are wanted. */
function layOutFlame(width, depth) {
	const tree = boxTree(), zoomed = tree.follow(state.zoom);
	const scale = shareOf(width, tree.weight(zoomed));
	flame.rows = zoomed.chain().map(box => [{box, x: FLAME_MARGIN, width}]);
	flame.strips = flame.rows.map(() => []);
	while (flame.rows.length < depth && flame.rows[flame.rows.length - 1].length) {
		const row = [], strips = [];
		for (const parent of flame.rows[flame.rows.length - 1]) {
			let x = parent.x, rest = 0, count = 0;
			for (const box of tree.childrenOf(parent.box)) {
				const own = tree.weight(box) * scale;
				if (own >= MIN_FRAME_WIDTH) {
					row.push({box, x, width: own});
					x += own;
				} else {
					rest += own;
					count += own ? 1 : 0;
				}
			}
			if (rest)
				strips.push({x, width: rest, count});
		}
		flame.rows.push(row);
		flame.strips.push(strips);
	}
}

/**
 * Gives up packages and namespaces first, and then the end.
 * @param {CanvasRenderingContext2D} context @param {number} fn @param {number} room
 */
function fittedLabel(context, fn, room) {
	const label = labelOf(fn);
	/** @param {string} text */
	const fits = text => context.measureText(text).width <= room;
	if (fits(label))
		return label;
	const isJava = profile.facts.functions[fn][3] && !label.includes("::");
	const parts = label.split(isJava ? /(?<=\.)/ : /(?<=::)/);
	const choices = [parts.slice(-2).join(""), parts[parts.length - 1]];
	const whole = choices.find(fits), last = choices[1];
	if (whole)
		return whole;
	let length = Math.floor(last.length * room / context.measureText(last).width);
	while (length > 1 && !fits(`${last.slice(0, length)}…`))
		length--;
	return length > 1 ? `${last.slice(0, length)}…` : "";
}

/** @param {Cost} cost What stands at a frame's right end, if there is room. */
function frameFigure(cost) {
	if (!isComparing())
		return percentText(shareOfKept(cost));
	if (!cost[SAMPLES] || !cost[OLD + SAMPLES])
		return cost[SAMPLES] ? "new" : "gone";
	return changeOf(cost) ? changeText(changeOf(cost)) : "";
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Placed} placed @param {number} y @param {string} ink
 */
function drawFrame(context, {box, x, width}, y, ink) {
	const left = Math.round(x), middle = y + FRAME_HEIGHT / 2, {fill, isVivid} = boxColour(box);
	const inner = Math.max(1, Math.round(x + width) - left - (width > 3 ? 1 : 0));
	const isAbove = flame.zoomed && box.depth < flame.zoomed.depth;
	context.globalAlpha = !isAbove ? 1 : isDark() ? 0.85 : 0.65;
	context.fillStyle = fill;
	context.fillRect(left, y, inner, FRAME_HEIGHT - 1);
	context.fillStyle = isVivid ? INK_ON_VIVID : ink;
	context.globalAlpha = 1;
	if (width > 26) {
		const label = fittedLabel(context, box.fn, inner - 7);
		const figure = frameFigure(box.cost), figureWidth = context.measureText(figure).width;
		const spare = inner - context.measureText(label).width - figureWidth;
		context.fillText(label, left + 4, middle);
		context.globalAlpha = isDark() ? 1 : 0.75;
		if (spare > 20 && label === labelOf(box.fn))
			context.fillText(figure, left + inner - 4 - figureWidth, middle);
	}
	context.globalAlpha = 1;
	const matched = isVivid ? 0 : matchedBeneath()(box);
	if (matched) {
		context.fillStyle = vivid(MATCH_HUE, 100, 1);
		context.fillRect(left, y, Math.max(1, matched * inner), 3);
	}
	context.strokeStyle = ink;
	context.lineWidth = box === flame.cursor ? 2 : 1;
	if (box === flame.cursor || (width > 3 && String(box.fn) === state.fn))
		context.strokeRect(left + 0.5, y + 0.5, inner - 1, FRAME_HEIGHT - 2);
}

function drawFlame() {
	const canvas = canvasById("flame");
	const {scrollTop, clientHeight, clientWidth} = byId("flame-scroll");
	const first = Math.floor(Math.max(0, scrollTop - FLAME_MARGIN) / FRAME_HEIGHT);
	const end = Math.ceil((scrollTop + clientHeight) / FRAME_HEIGHT);
	layOutFlame(clientWidth - 2 * FLAME_MARGIN, end + 8);
	const height = Math.max(clientHeight, flame.rows.length * FRAME_HEIGHT + FLAME_MARGIN);
	byId("flame-sheet").style.height = `${height}px`;
	canvas.style.height = `${clientHeight}px`;
	const context = freshContext(canvas), ink = themeColour("ink"), faint = themeColour("line");
	for (let depth = first; depth < Math.min(end, flame.rows.length); depth++) {
		const y = FLAME_MARGIN + depth * FRAME_HEIGHT - Math.round(scrollTop);
		for (const {x, width, count} of flame.strips[depth]) {
			context.fillStyle = faint;
			context.fillRect(x, y, width, FRAME_HEIGHT - 1);
			context.fillStyle = ink;
			if (width > 140)
				context.fillText(counted(count, "narrow frame"), x + 4, y + FRAME_HEIGHT / 2);
		}
		for (const placed of flame.rows[depth])
			drawFrame(context, placed, y, ink);
	}
}

/** @param {Box} box */
function scrollToBox(box) {
	const scroller = byId("flame-scroll"), sheet = byId("flame-sheet");
	const top = box.depth * FRAME_HEIGHT, {scrollTop, clientHeight} = scroller;
	sheet.style.height = `${Math.max(sheet.clientHeight, top + clientHeight)}px`;
	if (top < scrollTop || top + 2 * FRAME_HEIGHT > scrollTop + clientHeight)
		scroller.scrollTop = top - clientHeight / 3;
}

/** @param {MouseEvent} event */
function boxAt({offsetX, offsetY}) {
	const y = offsetY + byId("flame-scroll").scrollTop - FLAME_MARGIN;
	const row = flame.rows[Math.floor(y / FRAME_HEIGHT)] || [];
	const placed = row.find(({x, width}) => x <= offsetX && offsetX < x + width);
	return placed && placed.box;
}

/** @param {Box | undefined} box @param {boolean} zooms */
function chooseBox(box, zooms) {
	if (!box)
		return;
	const fn = box.kind() === Kind.PROCESS ? "" : String(box.fn);
	changeState(zooms ? {zoom: box.path(), fn} : {fn});
}

/** @param {number} step 1 for the next, -1 for the one before. */
function zoomToMatch(step) {
	const found = matches(), boxes = found ? boxTree().find(found.isMatch) : [];
	const at = boxes.findIndex(box => box === flame.zoomed);
	chooseBox(boxes[at < 0 ? 0 : (at + step + boxes.length) % boxes.length], true);
}

/** @param {(box: Box, row: Box[]) => Box | undefined} next */
function moveCursor(next) {
	const box = flame.cursor || flame.zoomed || boxTree().root;
	const target = next(box, (flame.rows[box.depth] || []).map(placed => placed.box)) || box;
	flame.cursor = target;
	scrollToBox(target);
	drawFlame();
	const placed = (flame.rows[target.depth] || []).find(one => one.box === target);
	const {left, top} = byId("flame").getBoundingClientRect();
	const y = FLAME_MARGIN + (target.depth + 0.5) * FRAME_HEIGHT - byId("flame-scroll").scrollTop;
	showTooltip(left + (placed ? placed.x : 0), top + y, ...describeBox(target));
}

/** @param {Box} box */
function firstDrawnChild(box) {
	return (flame.rows[box.depth + 1] || []).map(placed => placed.box)
		.find(child => child.parent === box);
}

/** @param {Box | undefined} box @param {MouseEvent} [event] */
function pointAt(box, event) {
	if (box && event)
		showTooltip(event.clientX, event.clientY, ...describeBox(box));
	else
		hideTooltip();
	byId("flame").style.cursor = box ? "pointer" : "";
	if (box !== flame.cursor) {
		flame.cursor = box;
		drawFlame();
	}
}

function setUpFlame() {
	const canvas = canvasById("flame");
	byId("flame-scroll").onscroll = drawFlame;
	canvas.onmousemove = event => pointAt(boxAt(event), event);
	canvas.onmouseleave = canvas.onblur = () => pointAt(undefined);
	canvas.addEventListener("wheel", () => pointAt(undefined), {passive: true});
	canvas.onclick = event => chooseBox(boxAt(event), !event.shiftKey);
	bindKeys(canvas, {
		"ArrowUp": () => moveCursor(box => box.parent),
		"ArrowDown": () => moveCursor(firstDrawnChild),
		"ArrowLeft": () => moveCursor((box, row) => row[row.indexOf(box) - 1]),
		"ArrowRight": () => moveCursor((box, row) => row[row.indexOf(box) + 1]),
		"Enter": () => chooseBox(flame.cursor, true),
		" ": () => chooseBox(flame.cursor, false),
		"Escape": () => changeState({zoom: ""}),
	});
}

function renderFlame() {
	const tree = boxTree(), zoomed = tree.follow(state.zoom);
	if (flame.cursor && flame.cursor.chain()[0] !== tree.root)
		flame.cursor = undefined;
	if (!flame.zoomed || flame.zoomed.path() !== zoomed.path())
		scrollToBox(zoomed);
	flame.zoomed = zoomed;
	drawFlame();
}
