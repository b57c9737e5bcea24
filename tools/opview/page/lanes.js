"use strict";
// The rows of the timeline: threads in their processes, counters, and lost samples.

/**
 * @typedef {object} Lane
 * @property {string} id
 * @property {string} label
 * @property {string} detail
 * @property {Lane[]} children
 * @property {number[]} tracks
 * @property {Cost} cost Of its tracks, over all time.
 * @property {Counter} [counter]
 * @property {boolean} [spansRuns] It has all tracks of a name, whichever recording they are from.
 */

/** More than this many lanes under one go into a lane of their own. */
const MAX_SIBLINGS = 100;
const LOSS_LANE = "lost";

/** @type {Record<string, string>} */
const FIRST_COUNTERS = {
	"gc.time": "GC pauses",
	"rt.safepointTime": "Safepoints",
	"rt.sync.contendedLockAttempts": "Contended locks",
};

/**
 * What tracks are grouped by, from the outside in. Where all are alike, a level is passed over.
 * @type {{keyOf: (track: Track) => unknown, name: (track: Track) => string[], byTime?: true,
 *     spansRuns?: true}[]}
 */
const LEVELS = [
	{keyOf: track => track.host, name: track => [track.host, "host"]},
	{keyOf: track => track.process, name: track => [track.process, ""], spansRuns: true},
	{keyOf: track => track.isOld, name: track => [track.process, ""], byTime: true,
		spansRuns: true},
	{keyOf: track => track.pid, name: track => [track.process, `pid ${track.pid}`], byTime: true},
	{keyOf: track => `${track.tid} ${track.thread}`,
		name: track => [track.thread, `tid ${track.tid}`]},
];

const costOfTrack = remembered(() => [], () => {
	const {slots, entries} = profile.samples, {tracks} = profile.facts;
	const costs = tracks.map(noCost);
	for (let entry = 0; entry < entries.count; entry++) {
		const track = slots.trackOf[entries.slotOf[entry]], side = tracks[track].isOld ? OLD : 0;
		costs[track][side + SAMPLES] += entries.samplesOf[entry];
		costs[track][side + WEIGHT] += entries.weightOf[entry];
	}
	return costs;
});

/** @param {string} id @param {string[]} name @param {number[]} tracks @returns {Lane} */
function makeLane(id, [label, detail], tracks = []) {
	const costs = costOfTrack();
	const cost = noCost().map((_, i) => tracks.reduce((sum, track) => sum + costs[track][i], 0));
	return {id, label: label || "[no name]", detail, children: [], tracks, cost};
}

/** @param {Lane} lane @param {Lane[]} children */
function adopt(lane, children) {
	const most = Math.max(MAX_SIBLINGS, Math.ceil(children.length / MAX_SIBLINGS));
	lane.children = children.slice(0, most);
	for (let first = most; first < children.length; first += most) {
		const some = children.slice(first, first + most);
		const more = makeLane(`${lane.id}m${first}`, [`${countText(some.length)} more`, ""],
			some.flatMap(child => child.tracks));
		lane.children.push({...more, children: some});
	}
}

/** @param {Lane} lane */
function hasBothSides({cost}) {
	return cost[SAMPLES] > 0 && cost[OLD + SAMPLES] > 0;
}

/** @param {Lane} lane @param {number} depth The first of the levels that may divide it. */
function divideLane(lane, depth) {
	const {tracks} = profile.facts, level = LEVELS[depth];
	if (lane.tracks.length < 2 || !level)
		return;
	const groups = groupsOf(lane.tracks, track => level.keyOf(tracks[track]));
	if (groups.length < 2) {
		divideLane(lane, depth + 1);
		return;
	}
	const children = groups.map(group =>
		makeLane(`${depth}t${group[0]}`, level.name(tracks[group[0]]), group));
	/** @param {Lane} child */
	const size = child => child.tracks.reduce((sum, track) => tracks[track].isIdle ? sum
		: sum + costOfTrack()[track][WEIGHT] + costOfTrack()[track][OLD + WEIGHT], 0);
	// Tracks are numbered as they first appear, and the old side's come first.
	if (!level.byTime)
		children.sort((a, b) => size(b) - size(a));
	for (const child of children) {
		const pids = new Set(child.tracks.map(track => tracks[track].pid));
		child.detail = child.detail || (pids.size > 1 ? `× ${pids.size}` : `pid ${[...pids]}`);
		child.spansRuns = lane.spansRuns && Boolean(level.spansRuns);
		if (hasBothSides(lane) && !hasBothSides(child))
			child.label = `${child.cost[SAMPLES] ? "new" : "old"}: ${child.label}`;
		divideLane(child, depth + 1);
	}
	adopt(lane, children);
}

/** The lane of all samples of the chosen event, with the others beneath it. */
const threadLanes = remembered(() => [eventNumber()], () => {
	const {tracks} = profile.facts;
	const own = [...tracks.keys()].filter(track => tracks[track].event === eventNumber());
	const {process, pid} = tracks[own[0]];
	const isOne = own.every(i => tracks[i].pid === pid && tracks[i].process === process);
	const name = isOne ? [process, `pid ${pid}`] : ["All processes", ""];
	const all = makeLane("all", profile.facts.isDifferential ? ["Old and new", ""] : name, own);
	all.spansRuns = true;
	divideLane(all, 0);
	return all;
});

/** @param {Lane} lane @returns {Lane[]} It, and all beneath it. */
function flattenLane(lane) {
	return [lane, ...lane.children.flatMap(flattenLane)];
}

const chosenLanes = remembered(() => [threadLanes(), state.lanes], () => {
	const ids = state.lanes.split(".");
	return flattenLane(threadLanes()).filter(lane => ids.includes(lane.id));
});

function chosenTracks() {
	const lanes = chosenLanes();
	return lanes.length ? lanes.flatMap(lane => lane.tracks) : threadLanes().tracks;
}

/** @param {Runtime[]} parts One JVM, in each recording that has it. @param {number} number */
function jvmLanes(parts, number) {
	const {pid, isOld} = parts[0], firstNames = Object.keys(FIRST_COUNTERS);
	const jvm = `${profile.facts.isDifferential ? isOld ? "old " : "new " : ""}JVM ${pid}`;
	const series = groupsOf(parts.flatMap(part => part.counters), counter => counter.name);
	const lanes = series.map((counters, i) => {
		const {name} = counters[0];
		const points = counters.flatMap(counter => counter.points).sort((a, b) => a[0] - b[0]);
		const label = firstNames.includes(name) ? FIRST_COUNTERS[name] : name;
		const detail = firstNames.includes(name) ? jvm : "";
		return {...makeLane(`j${number}c${i}`, [label, detail]), counter: {...counters[0], points}};
	});
	/** @param {{counter: Counter}} lane */
	const isBusy = ({counter: {points}}) => points.some(([, value]) => value !== points[0][1]);
	const first = firstNames.flatMap(
		name => lanes.filter(lane => lane.counter.name === name && isBusy(lane)));
	const rest = makeLane(`j${number}`, ["Other counters", jvm]);
	rest.children = lanes.filter(lane => !first.includes(lane))
		.sort((a, b) => Number(isBusy(b)) - Number(isBusy(a)));
	return rest.children.length ? [...first, rest] : first;
}

/** @param {Lane} lane */
function isLossLane(lane) {
	return lane.id.startsWith(LOSS_LANE);
}

/** For each side that has any. */
function lossesBySide() {
	const {losses, isDifferential} = profile.facts;
	return [false, true].map(isOld => ({
		side: isDifferential ? isOld ? "old" : "new" : "",
		losses: losses.filter(loss => loss[2] === isOld),
	})).filter(one => one.losses.length);
}

/** Those that stand apart from the threads. @type {() => Lane[]} */
const counterLanes = remembered(() => [], () => {
	const {runtimes} = profile.facts;
	const jvms = groupsOf(runtimes, ({isOld, host, pid}) => `${isOld} ${pid} ${host}`);
	const lanes = [];
	for (const {side, losses} of lossesBySide()) {
		let lost = 0;
		/** @type {Counter} */
		const counter = {name: "", unit: "samples", isLevel: false, points: [[0, 0]]};
		for (const [time, samples] of [...losses].sort((a, b) => a[0] - b[0]))
			counter.points.push([time, lost += samples]);
		const detail = side ? `${side}, when reported` : "when reported";
		lanes.push({...makeLane(LOSS_LANE + side, ["Lost samples", detail]), counter});
	}
	if (jvms.length <= 2)
		return [...lanes, ...jvms.flatMap(jvmLanes)];
	const all = makeLane("jvms", ["JVM counters", `× ${jvms.length}`]);
	adopt(all, jvms.map((parts, number) => ({
		...makeLane(`jvm${number}`, [parts[0].process, `pid ${parts[0].pid}`]),
		children: jvmLanes(parts, number),
	})));
	return [...lanes, all];
});

/** @param {Counter} counter @param {number} time Before the first point, that point's value. */
function counterValueAt({points}, time) {
	return points[Math.max(0, countWhile(points.length, i => points[i][0] <= time) - 1)][1];
}

/**
 * As in opreport --counters: the increase, or for a level, the value at the end.
 * @param {Counter} counter @param {Stretch} [stretch] With none, from the JVM's start.
 * @returns {number} Negative if it is not known.
 */
function counterOver(counter, stretch) {
	const to = stretch ? stretch.to : Infinity;
	const before = stretch && !counter.isLevel ? counterValueAt(counter, stretch.from) : 0;
	return to < counter.points[0][0] ? -1 : counterValueAt(counter, to) - before;
}

/** @param {Counter} counter @param {Stretch} [stretch] */
function counterText(counter, stretch) {
	const value = counterOver(counter, stretch);
	return value < 0 ? "n/a" : counter.unit === TIME_UNIT ? durationText(value) : countText(value);
}
