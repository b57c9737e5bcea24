"use strict";
// Adds up the samples that the range and the chosen lanes leave, as opreport would.

/** @typedef {number[]} Cost Samples and weight of the new side, then of the old. */
/** @typedef {{self: Cost, total: Cost}} Costs */

const SAMPLES = 0, WEIGHT = 1, NEW = 0, OLD = 2;

/** @returns {Cost} */
function noCost() {
	return [0, 0, 0, 0];
}

/** @param {Cost} cost */
function hasSamples(cost) {
	return cost[SAMPLES] + cost[OLD + SAMPLES] > 0;
}

/** @param {Cost} cost @returns {number} Its samples, which for elapsed time are milliseconds. */
function countOf(cost, side = 0) {
	return isElapsed() ? Math.round(cost[side + WEIGHT] / 1e6) : cost[side + SAMPLES];
}

/** Running sums over the nodes. A run of them, such as a subtree, costs the difference of two. */
class Sums {
	/** @param {Uint8Array} isKept For each slot. */
	constructor(isKept) {
		const {slots, entries} = profile.samples, {tracks} = profile.facts;
		const width = this.width = isComparing() ? 4 : 2;
		const sums = this.sums = new Float64Array((profile.tree.count + 1) * width);
		// A side that is shown alone takes the new one's place.
		const sideOf = Uint8Array.from(tracks, track => track.isOld && width > OLD ? OLD : NEW);
		for (let entry = 0; entry < entries.count; entry++) {
			const slot = entries.slotOf[entry];
			if (!isKept[slot])
				continue;
			const at = (entries.nodeOf[entry] + 1) * width + sideOf[slots.trackOf[slot]];
			sums[at + SAMPLES] += entries.samplesOf[entry];
			sums[at + WEIGHT] += entries.weightOf[entry];
		}
		for (let at = width; at < sums.length; at++)
			sums[at] += sums[at - width];
		this.whole = noCost();
		this.add(this.whole, 0, profile.tree.count);
	}

	/** @param {Cost} cost @param {number} first @param {number} end */
	add(cost, first, end) {
		const {sums, width} = this;
		for (let i = 0; i < width; i++)
			cost[i] += sums[end * width + i] - sums[first * width + i];
	}

	/** @param {number} first @param {number} end @returns {number} Of both sides. */
	samples(first, end) {
		const {sums, width} = this;
		return sums[end * width] - sums[first * width] +
			(width > OLD ? sums[end * width + OLD] - sums[first * width + OLD] : 0);
	}
}

const keptSums = remembered(() => [state.event, state.range, state.lanes, shownTracks()], () => {
	const {count, timeOf, firstOfTrack} = profile.samples.slots;
	const {from, to} = parseStretch(state.range) || {from: 0, to: Infinity};
	const isKept = new Uint8Array(count);
	const tracks = chosenTracks().filter(track => shownTracks()[track] &&
		shownSides().includes(profile.facts.tracks[track].isOld ? OLD : NEW));
	for (const track of tracks)
		for (let slot = firstOfTrack[track]; slot < firstOfTrack[track + 1]; slot++)
			isKept[slot] = Number(timeOf[slot] >= from && timeOf[slot] < to);
	return new Sums(isKept);
});

/** For each frame, whether it is passed over. */
const hiddenFrames = remembered(() => [state.inlines], () => Uint8Array.from(
	profile.tree.frames.kind, kind => Number(kind === Kind.INLINED && state.inlines === "no")));

/** @param {number} node @param {Uint8Array} isHidden @returns {number} It or its container. */
function shownNode(node, isHidden) {
	while (isHidden[profile.tree.frameOf[node]])
		node = profile.tree.parentOf[node];
	return node;
}

/** Costs by key. A sample counts once in a total, however often its stack has the key. */
class Tally {
	constructor() {
		/** @type {(Costs & {countedTo: number} | undefined)[]} */
		this.rows = [];
		this.sums = keptSums();
	}

	/** @param {number} key */
	row(key) {
		while (this.rows.length <= key)
			this.rows.push(undefined);
		return this.rows[key] || (this.rows[key] = {self: noCost(), total: noCost(), countedTo: 0});
	}

	/** @param {number} key @param {number} node They must come in rising order. */
	addSubtree(key, node) {
		const row = this.row(key);
		if (node >= row.countedTo)
			this.sums.add(row.total, node, row.countedTo = profile.tree.endOf[node]);
	}
}

/** @param {(node: number) => void} visit Is called for each node with kept samples beneath it. */
function forEachLiveNode(visit) {
	const sums = keptSums(), {count, endOf} = profile.tree;
	for (let node = 0; node < count;) {
		if (sums.samples(node, endOf[node]))
			visit(node++);
		else
			node = endOf[node];
	}
}

/** @param {Uint32Array} keyOfFrame @param {Uint8Array} isHidden */
function tallyFrames(keyOfFrame, isHidden) {
	const tally = new Tally(), {frameOf} = profile.tree;
	forEachLiveNode(node => {
		const shown = shownNode(node, isHidden), key = keyOfFrame[frameOf[shown]];
		if (key && shown === node)
			tally.addSubtree(key, node);
		if (key && tally.sums.samples(node, node + 1))
			tally.sums.add(tally.row(key).self, node, node + 1);
	});
	return tally;
}

const functionCosts = remembered(() => [keptSums(), hiddenFrames()],
	() => tallyFrames(profile.tree.frames.fn, hiddenFrames()));
const lineCosts = remembered(() => [keptSums(), hiddenFrames()],
	() => tallyFrames(profile.tree.frames.line, hiddenFrames()));
const instructionCosts = remembered(() => [keptSums()], () => {
	const {instruction} = profile.tree.frames;
	return tallyFrames(instruction, new Uint8Array(instruction.length));
});

/** @param {number} fn */
function callsOf(fn) {
	const {frames, frameOf, parentOf} = profile.tree, isHidden = hiddenFrames();
	const callers = new Tally(), callees = new Tally();
	forEachLiveNode(node => {
		if (isHidden[frameOf[node]])
			return;
		const callee = frames.fn[frameOf[node]];
		const caller = frames.fn[frameOf[shownNode(parentOf[node], isHidden)]];
		if (callee === fn)
			callers.addSubtree(caller, node);
		if (caller === fn)
			callees.addSubtree(callee, node);
	});
	return {callers, callees};
}

/**
 * The nodes of those functions that have no other such node above them.
 * @param {(fn: number) => unknown} isWanted
 */
function outermostNodes(isWanted) {
	const {frames, count, frameOf, endOf} = profile.tree, isHidden = hiddenFrames();
	const isWantedFrame = isHidden.map((hidden, i) => !hidden && isWanted(frames.fn[i]) ? 1 : 0);
	const nodes = [];
	for (let node = 0; node < count; node = isWantedFrame[frameOf[node]] ? endOf[node] : node + 1)
		if (isWantedFrame[frameOf[node]])
			nodes.push(node);
	return nodes;
}

/** @param {string} search @returns {(name: string) => boolean} Throws for a bad expression. */
function nameTest(search) {
	if (/^".+"$/.test(search))
		return name => name === search.slice(1, -1);
	if (/^\/.+\/i?$/.test(search)) {
		const end = search.lastIndexOf("/");
		const pattern = new RegExp(search.slice(1, end), search.slice(end + 1));
		return name => pattern.test(name);
	}
	return name => name.toLowerCase().includes(search.toLowerCase());
}

/**
 * A program often has its functions' names in its own. So a process or an image is found by its
 * whole name, or else only if no function is.
 * @param {string} search
 */
function findFunctions(search) {
	const {functions, images} = profile.facts, test = nameTest(search);
	const byName = functions.map(([kind, , name, label]) =>
		kind !== Kind.PROCESS && (test(name) || label !== undefined && test(label)));
	const word = search.toLowerCase(), isAlone = !byName.includes(true);
	const isFunction = byName.some((isFound, fn) => isFound && labelOf(fn).toLowerCase() === word);
	/** @param {string} name */
	const isPlace = name => isAlone ? test(name)
		: !isFunction && [name, name.split(".")[0]].some(whole => whole.toLowerCase() === word);
	const byImage = images.map(path => Boolean(path) && isPlace(search.includes("/", 1) &&
		!search.startsWith("/") ? path : baseName(path)) || path === search);
	return functions.map(([kind, image, name], fn) =>
		kind === Kind.PROCESS ? fn > 0 && isPlace(name) : byName[fn] || byImage[image]);
}

/** What the search finds; nothing if there is none, or it cannot be read. */
const matches = remembered(() => [state.search, hiddenFrames()], () => {
	if (!state.search.trim())
		return undefined;
	try {
		const {frames, frameOf, endOf} = profile.tree, isMatch = findFunctions(state.search.trim());
		const nodes = outermostNodes(fn => isMatch[fn]), isListed = [...isMatch];
		for (const process of nodes.filter(node => frames.kind[frameOf[node]] === Kind.PROCESS))
			for (let node = process; node < endOf[process]; node++)
				isListed[frames.fn[frameOf[node]]] = true;
		return {isMatch, isListed, nodes};
	} catch (error) {
		if (error instanceof SyntaxError)
			return undefined;
		throw error;
	}
});

/** @param {Cost} cost @param {number} [side] */
function shareOfKept(cost, side = 0) {
	return shareOf(cost[side + WEIGHT], keptSums().whole[side + WEIGHT]);
}
