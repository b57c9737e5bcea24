"use strict";
// Draws the time axis and the lanes.

/** Samples are plotted by the kind of code that they fell in. */
const PLOTTED_KINDS = [Kind.NATIVE, Kind.JIT, Kind.INTERPRETED, Kind.UNKNOWN, Kind.KERNEL];
const COUNTER_INTERVAL = 50e6;

/** Imported samples may all be at time 0. */
function hasTimes() {
	return profile.samples.slots.last > 0;
}

/** @type {() => Stretch} */
const wholeStretch = remembered(() => [], () => {
	const {slots, tick} = profile.samples, {hasTimeSelection, recordings} = profile.facts;
	const step = Math.max(tick, roundStep(slots.last / 1e4));
	const last = hasTimeSelection || !hasTimes() ? slots.last
		: recordings.reduce((end, one) => Math.max(end, one.offset + one.duration), slots.last);
	return {
		from: hasTimeSelection ? Math.floor(slots.first / step) * step : 0,
		to: (Math.floor(last / step) + 1) * step,
	};
});

function shownStretch() {
	return parseStretch(state.span) || wholeStretch();
}

/** For each of the plotted kinds, its weight in each slot. */
const weightsOfKinds = remembered(() => [], () => {
	const {slots, entries} = profile.samples, {frames, frameOf} = profile.tree;
	const isInlined = Uint8Array.from(frames.kind, kind => Number(kind === Kind.INLINED));
	const weights = LOOKS.map((_, kind) =>
		new Float32Array(PLOTTED_KINDS.includes(kind) ? slots.count : 0));
	for (let entry = 0; entry < entries.count; entry++) {
		const kind = frames.kind[frameOf[shownNode(entries.nodeOf[entry], isInlined)]];
		weights[kind][entries.slotOf[entry]] += entries.weightOf[entry];
	}
	return PLOTTED_KINDS.map(kind => weights[kind]);
});

/** Likewise for the samples that the search finds, and for the rest. */
const weightsOfMatches = remembered(() => [matches()], () => {
	const {slots, entries} = profile.samples, {nodes} = matches() || {nodes: []};
	const weights = [0, 1].map(() => new Float32Array(slots.count));
	for (let entry = 0, next = 0; entry < entries.count; entry++) {
		const node = entries.nodeOf[entry];
		while (next < nodes.length && profile.tree.endOf[nodes[next]] <= node)
			next++;
		const isMatch = next < nodes.length && nodes[next] <= node;
		weights[isMatch ? 0 : 1][entries.slotOf[entry]] += entries.weightOf[entry];
	}
	return weights;
});

/** Equal stretches of time, each drawn as one bar. */
class Bins {
	/** @param {Lane} lane @param {number} width In pixels. */
	constructor(lane, width) {
		const {from, to} = shownStretch(), {tick, isExact} = profile.samples;
		const {cost} = threadLanes();
		// A bar that holds only a sample or two would flicker between the two.
		const period = isElapsed() ? 1e6
			: chosenEvent().unit === TIME_UNIT ? cost[WEIGHT] / cost[SAMPLES] : 0;
		const least = lane.counter && !isLossLane(lane) ? COUNTER_INTERVAL : 4 * period;
		const size = roundStep(clamp(least, 2 * (to - from) / width, (to - from) / 20));
		this.size = !hasTimes() ? to - from : isExact ? size : Math.ceil(size / tick) * tick;
		this.start = Math.floor(from / this.size) * this.size;
		this.count = Math.ceil((to - this.start) / this.size);
		/** @param {number} bin */
		this.x = bin => Math.round((this.start + bin * this.size - from) / (to - from) * width);
	}

	/** @param {number} time */
	at(time) {
		return Math.floor((time - this.start) / this.size);
	}

	/** @param {number} bin @returns {Stretch} */
	stretch(bin) {
		return {from: this.start + bin * this.size, to: this.start + (bin + 1) * this.size};
	}

	/** @param {Lane} lane @param {Float32Array} weightOfSlot */
	add(lane, weightOfSlot) {
		const {timeOf, firstOfTrack} = profile.samples.slots, sums = new Float64Array(this.count);
		for (const track of lane.tracks) {
			for (let slot = firstOfTrack[track]; slot < firstOfTrack[track + 1]; slot++) {
				const bin = weightOfSlot[slot] ? this.at(timeOf[slot]) : -1;
				if (bin >= 0 && bin < this.count)
					sums[bin] += weightOfSlot[slot];
			}
		}
		return sums;
	}
}

/** @param {Lane} lane @param {Bins} bins @returns {{colour: string, values: Float64Array}[]} */
function layersOf(lane, bins) {
	const {counter} = lane;
	if (counter) {
		const values = new Float64Array(bins.count).map(
			(_, bin) => Math.max(0, counterOver(counter, bins.stretch(bin))));
		return [{colour: themeColour(isLossLane(lane) ? "alarm" : "accent"), values}];
	}
	const [weights, colours] = matches()
		? [weightsOfMatches(), [themeColour("match"), tint(220, 12, 0.7)]]
		: isElapsed() ? [weightsOfStates(), STATE_LOOKS.map((_, look) => stateColour(look))]
		: [weightsOfKinds(), PLOTTED_KINDS.map(kindColour)];
	return weights.map((ofSlot, i) => ({colour: colours[i], values: bins.add(lane, ofSlot)}));
}

/** @param {HTMLCanvasElement} canvas @param {Lane} lane */
function drawLane(canvas, lane) {
	const context = freshContext(canvas), height = canvas.clientHeight;
	const bins = new Bins(lane, canvas.clientWidth), layers = layersOf(lane, bins);
	const totals = layers[0].values.map(
		(_, bin) => layers.reduce((sum, layer) => sum + layer.values[bin], 0));
	// A lane of CPU time is full with one busy CPU, unless it ever had more.
	const isTime = !lane.counter && chosenEvent().unit === TIME_UNIT;
	const all = threadLanes().cost[WEIGHT] + threadLanes().cost[OLD + WEIGHT];
	// Short waits are placed only roughly, and may heap up beyond what the threads had.
	const most = isTime && isElapsed()
		? bins.size * new Set(lane.tracks.map(track => profile.facts.tracks[track].tid)).size
		: Infinity;
	const full = Math.min(most, Math.max(...totals, !hasTimes() ? all : isTime ? bins.size : 0));
	totals.forEach((total, bin) => {
		const scale = shareOf(Math.max(1, Math.min(1, total / full) * (height - 2)), total);
		let y = height;
		for (const {colour, values} of layers.filter(layer => layer.values[bin])) {
			context.fillStyle = colour;
			y -= values[bin] * scale;
			context.fillRect(bins.x(bin), y, bins.x(bin + 1) - bins.x(bin), values[bin] * scale);
		}
	});
}

/** @param {Lane} lane @param {number} width @param {number} time */
function describeBin(lane, width, time) {
	const bins = new Bins(lane, width), bin = clamp(bins.at(time), 0, bins.count - 1);
	const stretch = bins.stretch(bin), {counter} = lane, {unit} = chosenEvent();
	const weight = layersOf(lane, bins).reduce((sum, layer) => sum + layer.values[bin], 0);
	const load = isElapsed() ? statesText(lane, bins, bin)
		: unit === TIME_UNIT ? `${Math.round(100 * weight / bins.size)}% of a CPU`
		: `${weightText(weight)} ${unit}`;
	return [make("b", "", `${lane.label} ${lane.detail}`),
		make("p", "", counter ? `${counter.name} ${counterText(counter, stretch)}` : load),
		make("p", "faint", momentsText(stretch, " to "))];
}

/** @param {HTMLCanvasElement} canvas */
function drawAxis(canvas) {
	const context = freshContext(canvas), {clientWidth: width, clientHeight: height} = canvas;
	const {from, to} = shownStretch(), step = roundStep((to - from) * 70 / width);
	/** @param {number} time */
	const xOf = time => Math.round((time - from) / (to - from) * width);
	context.fillStyle = themeColour("faint");
	if (!hasTimes()) {
		context.fillText("These samples have no times.", 4, height / 2);
		return;
	}
	const ticks = showsClock() ? clockTicks({from, to}, (to - from) * 95 / width) : [];
	const most = showsClock() ? 0 : width;
	for (let tick = Math.ceil(from / step); tick * step < to && ticks.length < most; tick++)
		ticks.push({time: tick * step, label: `${secondsText(tick * step)} s`});
	for (const {time, label} of ticks) {
		context.fillRect(xOf(time), height - 8, 1, 8);
		context.fillText(label, xOf(time) + 3, height / 2);
	}
	context.fillStyle = themeColour("accent");
	for (const {offset} of profile.facts.recordings.filter(recording => recording.offset))
		context.fillRect(xOf(offset) - 1, height - 6, 3, 6);
}
