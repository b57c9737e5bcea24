"use strict";
// The tree that the flame graph draws. It grows only where it is wide enough to be seen.

/** A function under one chain of callers, or if the graph is inverted, of callees. */
class Box {
	/** @param {number} fn @param {Box} [parent] */
	constructor(fn, parent) {
		this.fn = fn;
		this.parent = parent;
		/** @type {number} */
		this.depth = parent ? parent.depth + 1 : 0;
		this.cost = noCost();
		this.samplesOfKind = [0, 0, 0, 0, 0, 0, 0, 0];
		/** @type {number[]} The nodes that it stands for. */
		this.nodes = [];
		/** @type {number[]} If inverted: for each of them, the node whose samples it carries. */
		this.origins = [];
		/** @type {Box[] | undefined} */
		this.children = undefined;
	}

	/** The commonest: a function may be inlined at one call, and not at the next. */
	kind() {
		return this.samplesOfKind.indexOf(Math.max(...this.samplesOfKind));
	}

	/** @returns {Box[]} From the root to itself. */
	chain() {
		const chain = [];
		for (let box = /** @type {Box | undefined} */ (this); box; box = box.parent)
			chain.push(box);
		return chain.reverse();
	}

	path() {
		return this.chain().slice(1).map(box => box.fn).join(".");
	}
}

class BoxTree {
	constructor() {
		this.sums = keptSums();
		this.isHidden = hiddenFrames();
		this.isInverted = state.inverted === "yes";
		/** Whose costs the widths follow. With both, what has gone is in sight too. */
		this.sides = !isComparing() || state.widths === "new" ? [NEW]
			: state.widths === "old" ? [OLD] : [NEW, OLD];
		/** Old and new: what one unit of weight counts for. */
		this.scales = comparedValues([0, 1, 0, 1]);
		this.focus = focusedFunction();
		this.root = new Box(this.focus);
		for (const node of this.focus ? outermostNodes(fn => fn === this.focus) : [0])
			this.charge(this.root, node, node, profile.tree.endOf[node]);
	}

	/** @param {Box} box */
	weight(box) {
		return this.weigh(box.cost);
	}

	/** @param {Cost} cost */
	weigh(cost) {
		if (this.sides.length < 2)
			return cost[this.sides[0] + WEIGHT];
		return cost[WEIGHT] * this.scales[1] + cost[OLD + WEIGHT] * this.scales[0];
	}

	/** @param {Box} box @param {number} node @param {number} origin @param {number} end */
	charge(box, node, origin, end) {
		const {frames, frameOf} = profile.tree;
		box.nodes.push(node);
		if (this.isInverted)
			box.origins.push(origin);
		this.sums.add(box.cost, origin, end);
		box.samplesOfKind[frames.kind[frameOf[node]]] += this.sums.samples(origin, end);
	}

	/** @typedef {(node: number, origin: number, end: number) => void} Charger */

	/** @param {Box} box @param {Charger} charge */
	findCallees(box, charge) {
		const {frameOf, endOf} = profile.tree;
		for (const caller of box.nodes) {
			for (let node = caller + 1; node < endOf[caller];) {
				if (this.isHidden[frameOf[node]])
					node++;
				else
					charge(node, node, node = endOf[node]);
			}
		}
	}

	/** @param {Box} box @param {Charger} charge */
	findCallers(box, charge) {
		const {count, parentOf, endOf} = profile.tree;
		if (!box.fn) {
			for (let leaf = 0; leaf < count; leaf++)
				charge(shownNode(leaf, this.isHidden), leaf, leaf + 1);
			return;
		}
		for (let i = 0; i < box.nodes.length; i++) {
			const caller = shownNode(parentOf[box.nodes[i]], this.isHidden);
			const origin = box.origins[i];
			if (caller)
				charge(caller, origin, this.focus ? endOf[origin] : origin + 1);
		}
	}

	/** @param {Box} box @returns {Box[]} The widest first. */
	childrenOf(box) {
		if (box.children)
			return box.children;
		const {frames, frameOf} = profile.tree;
		/** @type {Map<number, Box>} */
		const children = new Map();
		this[this.isInverted ? "findCallers" : "findCallees"](box, (node, origin, end) => {
			if (!this.sums.samples(origin, end))
				return;
			const fn = frames.fn[frameOf[node]];
			let child = children.get(fn);
			if (!child)
				children.set(fn, child = new Box(fn, box));
			this.charge(child, node, origin, end);
		});
		if (this.isInverted)
			box.nodes = box.origins = [];
		box.children = [...children.values()];
		return box.children.sort((a, b) => this.weight(b) - this.weight(a) || a.fn - b.fn);
	}

	/** @param {Box} box @returns {Cost} The samples that fell in its own code. */
	selfCost(box) {
		if (this.isInverted && this.focus && !box.depth)
			return functionCosts().row(box.fn).self;
		if (this.isInverted)
			return box.depth === 1 && !this.focus ? box.cost : noCost();
		return box.cost.map((total, i) =>
			this.childrenOf(box).reduce((rest, child) => rest - child.cost[i], total));
	}

	/** @param {string} path @returns {Box} As far along it as there are samples. */
	follow(path) {
		let box = this.root;
		for (const step of path.split(".")) {
			const next = this.childrenOf(box).find(child => String(child.fn) === step);
			if (!next || !this.weight(next))
				break;
			box = next;
		}
		return box;
	}

	/**
	 * @param {boolean[]} isMatch
	 * @returns {Box[]} The outermost that are not tiny, the widest first.
	 */
	find(isMatch) {
		const found = [], least = this.weight(this.root) / 5000;
		for (let pending = [this.root], box; (box = pending.pop());) {
			if (box.depth && isMatch[box.fn])
				found.push(box);
			else
				pending.push(...this.childrenOf(box).filter(child => this.weight(child) > least));
		}
		return found.sort((a, b) => this.weight(b) - this.weight(a));
	}
}

const boxTree = remembered(
	() => [keptSums(), hiddenFrames(), state.inverted, state.focus, state.widths, state.basis],
	() => new BoxTree());

/** Gives the part of a box's width that has a match further down, which may be out of sight. */
const matchedBeneath = remembered(() => [boxTree(), matches()], () => {
	const tree = boxTree(), {nodes} = matches() || {nodes: []}, {endOf} = profile.tree;
	const running = noCost(), weightBefore = [0];
	for (const node of nodes) {
		tree.sums.add(running, node, endOf[node]);
		weightBefore.push(tree.weigh(running));
	}
	/** @param {number} node */
	const before = node => weightBefore[countWhile(nodes.length, i => nodes[i] < node)];
	/** @type {Map<Box, number>} */
	const known = new Map();
	return (/** @type {Box} */ box) => {
		if (nodes.length && !tree.isInverted && !known.has(box))
			known.set(box, box.nodes.reduce((sum, at) => sum + before(endOf[at]) - before(at), 0));
		return shareOf(known.get(box) || 0, tree.weight(box));
	};
});
