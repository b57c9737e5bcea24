"use strict";
// Small helpers for elements and canvases. Text from a profile only ever becomes text nodes.

/** @param {string} id */
function byId(id) {
	return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id An input's or a select's. */
function fieldById(id) {
	return /** @type {HTMLInputElement} */ (byId(id));
}

/** @param {string} id */
function canvasById(id) {
	return /** @type {HTMLCanvasElement} */ (byId(id));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
function make(tag, className, ...children) {
	const element = document.createElement(tag);
	if (className)
		element.className = className;
	element.append(...children);
	return element;
}

/**
 * @param {string} className
 * @param {(event: MouseEvent) => void} action
 * @param {...(Node | string)} children
 */
function makeButton(className, action, ...children) {
	const button = make("button", className, ...children);
	button.onclick = action;
	return button;
}

/** @param {HTMLElement} element @param {boolean} isPressed */
function press(element, isPressed) {
	element.setAttribute("aria-pressed", String(isPressed));
}

/** @param {string} name A variable of the style sheet, less its dashes. */
function themeColour(name) {
	return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/**
 * Clears a canvas, and gives it the screen's pixels. Drawing is then in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 */
function freshContext(canvas) {
	const {clientWidth, clientHeight} = canvas;
	canvas.width = Math.round(clientWidth * devicePixelRatio);
	canvas.height = Math.round(clientHeight * devicePixelRatio);
	const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
	context.scale(devicePixelRatio, devicePixelRatio);
	context.font = "11.5px system-ui, sans-serif";
	context.textBaseline = "middle";
	return context;
}

/**
 * Lets keys stand for actions, unless Ctrl or the like is held, or text is being typed.
 * @param {HTMLElement} element
 * @param {Record<string, () => void>} actions
 */
function bindKeys(element, actions) {
	element.addEventListener("keydown", event => {
		const {target} = event;
		const isTaken = target !== element && target instanceof Element &&
			target.closest(event.key.trim().length === 1 ? "input, select, dialog" : "*");
		if (isTaken || event.ctrlKey || event.metaKey || event.altKey || !actions[event.key])
			return;
		event.preventDefault();
		actions[event.key]();
	});
}

/**
 * Computes again only when something that the result depends on has changed.
 * @template Result
 * @param {() => unknown[]} inputs
 * @param {() => Result} compute
 * @returns {() => Result}
 */
function remembered(inputs, compute) {
	/** @type {{inputs: unknown[], result: Result} | undefined} */
	let last;
	return () => {
		const now = inputs();
		if (!last || last.inputs.some((input, i) => input !== now[i]))
			last = {inputs: now, result: compute()};
		return last.result;
	};
}

/** @param {number} value @param {number} low @param {number} high */
function clamp(value, low, high) {
	return Math.max(low, Math.min(high, value));
}

/**
 * Searches by halves.
 * @param {number} count @param {(index: number) => boolean} holds True up to some index only.
 */
function countWhile(count, holds) {
	let low = 0;
	for (let high = count; low < high;) {
		const middle = (low + high) >> 1;
		if (holds(middle))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/**
 * @template Item
 * @param {Item[]} items
 * @param {(item: Item) => unknown} keyOf
 * @returns {Item[][]} In order of first appearance.
 */
function groupsOf(items, keyOf) {
	const groups = new Map();
	for (const item of items) {
		const key = keyOf(item);
		if (!groups.has(key))
			groups.set(key, []);
		groups.get(key).push(item);
	}
	return [...groups.values()];
}
