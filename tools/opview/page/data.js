"use strict";
// Reads what facts.c and columns.c have put in the page.

/** As in model.h. */
const Kind = {
	NATIVE: 0, KERNEL: 1, JIT: 2, INTERPRETED: 3, INLINED: 4, UNKNOWN: 5, GAP: 6, PROCESS: 7,
};
const FUNCTION_TRUNCATED = 1, FUNCTION_PRUNED = 2;

/**
 * @typedef {object} Profile
 * @property {Facts} facts
 * @property {ReturnType<typeof readTree>} tree
 * @property {ReturnType<typeof readSamples>} samples
 */

/** @type {Profile} */
let profile;

class Column {
	/** @param {Uint8Array} bytes */
	constructor(bytes) {
		this.bytes = bytes;
		this.at = 0;
	}

	number() {
		let byte = this.bytes[this.at++], value = byte & 127;
		for (let scale = 128; byte > 127; scale *= 128) {
			byte = this.bytes[this.at++];
			value += (byte & 127) * scale;
		}
		return value;
	}

	difference() {
		const zigzag = this.number();
		return zigzag & 1 ? -(zigzag + 1) / 2 : zigzag / 2;
	}
}

/** @param {string} name */
async function inflatePart(name) {
	const element = byId(`data-${name}`), text = atob(element.textContent || "");
	element.remove();
	const bytes = new Uint8Array(text.length);
	for (let i = 0; i < text.length; i++)
		bytes[i] = text.charCodeAt(i);
	const stream = new Response(bytes).body;
	const inflated = stream && stream.pipeThrough(new DecompressionStream("deflate"));
	return new Uint8Array(await new Response(inflated).arrayBuffer());
}

/** @param {Uint8Array} bytes */
function splitColumns(bytes) {
	const columns = [];
	for (const all = new Column(bytes); all.at < bytes.length;) {
		const size = all.number();
		columns.push(new Column(bytes.subarray(all.at, all.at += size)));
	}
	return columns;
}

/** @param {Column} column @param {number} count */
function readFrames(column, count) {
	const [fn, kind, line, instruction] = [0, 1, 2, 3].map(() => new Uint32Array(count));
	for (let frame = 0; frame < count; frame++)
		for (const field of [fn, kind, line, instruction])
			field[frame] = column.number();
	return {fn, kind, line, instruction};
}

/**
 * Nodes are numbered depth first, so those beneath a node follow it, up to its `end`.
 * @param {Uint8Array} bytes
 */
function readTree(bytes) {
	const [head, frameFields, steps, newFrames] = splitColumns(bytes);
	const frames = readFrames(frameFields, head.number()), count = head.number();
	const [frameOf, parentOf, endOf] = [0, 1, 2].map(() => new Uint32Array(count));
	const hasSibling = new Uint8Array(count);
	const seenUnder = Array.from(frames.fn, () => /** @type {number[]} */ ([]));
	for (let node = 0, parent = 0; node < count; node++) {
		const step = steps.number(), seen = seenUnder[frameOf[parent]];
		frameOf[node] = seen[((step >> 2) || seen.push(newFrames.number())) - 1];
		parentOf[node] = parent;
		hasSibling[node] = step & 1;
		if (step & 2) {
			parent = node;
			continue;
		}
		let ended = node;
		for (endOf[ended] = node + 1; ended && !hasSibling[ended]; endOf[ended] = node + 1)
			ended = parentOf[ended];
		parent = parentOf[ended];
	}
	return {frames, count, frameOf, parentOf, endOf};
}

/**
 * A slot is a track and a time. Those of a track are together, and in order.
 * @param {Column[]} columns @param {number} count @param {number} tick @param {number} tracks
 */
function readSlots([runs, times], count, tick, tracks) {
	const timeOf = new Float64Array(count), trackOf = new Uint32Array(count);
	const firstOfTrack = [0];
	let first = Infinity, last = 0;
	for (let track = 0, slot = 0; track < tracks; track++) {
		firstOfTrack.push(slot + runs.number());
		for (let time = 0; slot < firstOfTrack[track + 1]; slot++) {
			timeOf[slot] = time += times.number() * tick;
			trackOf[slot] = track;
			first = Math.min(first, time);
			last = Math.max(last, time);
		}
	}
	return {count, timeOf, trackOf, firstOfTrack, first, last};
}

/**
 * An entry is the samples of one node in one slot. They are in the order of their nodes.
 * @param {Column[]} columns @param {number} count @param {Uint32Array} trackOf
 */
function readEntries([ofNode, firstSlots, nextSlots, counts, weights], count, trackOf) {
	const [nodeOf, slotOf, samplesOf] = [0, 1, 2].map(() => new Uint32Array(count));
	const weightOf = new Float64Array(count);
	const meanOfTrack = new Float64Array(trackOf[trackOf.length - 1] + 1);
	for (let node = 0, entry = 0, firstSlot = 0; entry < count; node++) {
		for (let i = 0, own = ofNode.number(), slot = 0; i < own; i++, entry++) {
			slot = i ? slot + nextSlots.number() : firstSlot += firstSlots.difference();
			const samples = counts.number();
			const weight = samples * meanOfTrack[trackOf[slot]] + weights.difference();
			meanOfTrack[trackOf[slot]] = Math.floor(weight / samples);
			nodeOf[entry] = node;
			slotOf[entry] = slot;
			samplesOf[entry] = samples;
			weightOf[entry] = weight;
		}
	}
	return {count, nodeOf, slotOf, samplesOf, weightOf};
}

/** @param {Column[]} columns @param {Counter} counter */
function readPoints([times, values], counter) {
	counter.points = [];
	for (let time = 0, value = 0, step; (step = times.number());)
		counter.points.push([time += step - 1, value += values.difference()]);
}

/** @param {Uint8Array} bytes @param {Facts} facts */
function readSamples(bytes, facts) {
	const [head, ...columns] = splitColumns(bytes);
	const [tick, isExact, foldedDepth, lacksCallPlaces, leastSamples, slotCount, entryCount] =
		Array.from({length: 7}, () => head.number());
	const slots = readSlots(columns, slotCount, tick, facts.tracks.length);
	const entries = readEntries(columns.slice(2), entryCount, slots.trackOf);
	for (const runtime of facts.runtimes)
		for (const counter of runtime.counters)
			readPoints(columns.slice(7), counter);
	return {tick, isExact, foldedDepth, lacksCallPlaces, leastSamples, slots, entries};
}

async function loadProfile() {
	const [json, tree, samples] = await Promise.all(["facts", "tree", "samples"].map(inflatePart));
	const facts = JSON.parse(new TextDecoder().decode(json));
	profile = {facts, tree: readTree(tree), samples: readSamples(samples, facts)};
}
