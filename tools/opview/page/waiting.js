"use strict";
// What a profile of elapsed time adds: the threads' states, and which of them are shown.

/** @type {[name: string, hue: number, saturation: number][]} The last is for idle waits. */
const STATE_LOOKS = [["running", 138, 55], ["runnable", 30, 90], ["blocked", 215, 70],
	["idle", 215, 10]];

function isElapsed() {
	return chosenEvent().isElapsed;
}

/** For each track, whether the graph and the table count it. */
const shownTracks = remembered(() => [isElapsed(), state.state, state.idle], () => {
	const isAll = !STATE_LOOKS.some(([name]) => name === state.state);
	return profile.facts.tracks.map(track => !isElapsed() ||
		((isAll || track.state === state.state) && !(track.isIdle && state.idle === "no")));
});

/** @param {number} look */
function stateColour(look) {
	const [name, hue, saturation] = STATE_LOOKS[look];
	return name === "idle" ? tint(hue, saturation, 0.4) : `hsl(${hue}, ${saturation}%, 55%)`;
}

/** For each of the looks, its weight in each slot. */
const weightsOfStates = remembered(() => [], () => {
	const {slots, entries} = profile.samples;
	const weights = STATE_LOOKS.map(() => new Float32Array(slots.count));
	const lookOf = profile.facts.tracks.map(track => Math.max(0,
		STATE_LOOKS.findIndex(([name]) => name === (track.isIdle ? "idle" : track.state))));
	for (let entry = 0; entry < entries.count; entry++) {
		const slot = entries.slotOf[entry];
		weights[lookOf[slots.trackOf[slot]]][slot] += entries.weightOf[entry];
	}
	return weights;
});

/** @param {Lane} lane @param {Bins} bins @param {number} bin */
function statesText(lane, bins, bin) {
	const weights = weightsOfStates().map(ofSlot => bins.add(lane, ofSlot)[bin]);
	return STATE_LOOKS.flatMap(([name], look) =>
		weights[look] ? [`${name} ${durationText(weights[look])}`] : []).join(", ");
}

function setUpStates() {
	byId("state").onchange = () => changeState({state: fieldById("state").value, zoom: ""});
	byId("idle").onclick = () => changeState({idle: state.idle === "no" ? "yes" : "no", zoom: ""});
}

function renderStates() {
	const {tracks} = profile.facts, all = threadLanes();
	const idle = makeLane("", ["", ""], all.tracks.filter(track => tracks[track].isIdle));
	byId("state").hidden = byId("state-legend").hidden = !isElapsed();
	fieldById("state").value = state.state;
	byId("idle").hidden = !idle.tracks.length;
	byId("idle").textContent =
		`Hide idle (${percentText(shareOf(idle.cost[WEIGHT], all.cost[WEIGHT]))})`;
	press(byId("idle"), state.idle === "no");
	byId("state-legend").replaceChildren(...STATE_LOOKS.map(
		([name], look) => make("span", "", makeSwatch(stateColour(look)), name)));
}
