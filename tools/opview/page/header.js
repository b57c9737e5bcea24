"use strict";
// What was recorded, where and how, and what is missing from it.

const MAX_DESCRIBED_RECORDINGS = 200;

/** @param {Recording} recording */
function startText({startedMs}) {
	const time = new Date(startedMs).toISOString().slice(0, 19).replace("T", " ");
	return startedMs ? `${time} UTC` : "";
}

/** @param {string} id */
function openDialog(id) {
	/** @type {HTMLDialogElement} */ (byId(id)).showModal();
}

/** @param {Recording} recording */
function describeRecording(recording) {
	const side = profile.facts.isDifferential ? recording.isOld ? "Old r" : "New r" : "R";
	const facts = {
		"Command": recording.command,
		"Sampled": recording.events,
		"Started": startText(recording),
		"Lasted": recording.duration ? durationText(recording.duration) : "",
		"On the timeline": recording.offset ? `from ${secondsText(recording.offset)} s` : "",
		"Host": recording.host,
		"Kernel": `${recording.kernel} ${recording.machine}`.trim(),
		"CPU": (recording.cpus ? `${recording.cpus} × ` : "") + recording.cpu,
		"Recorder": recording.recorder,
	};
	const terms = Object.entries(facts).flatMap(
		([term, text]) => text ? [make("dt", "", term), make("dd", "", text)] : []);
	return [make("h2", "", `${side}ecording`), make("dl", "", ...terms)];
}

/** @param {string} note */
function isWarning(note) {
	return /^warning/i.test(note);
}

function fillAbout() {
	const {notes, recordings, madeBy} = profile.facts;
	const rest = recordings.length - MAX_DESCRIBED_RECORDINGS;
	byId("about-text").append(
		make("h2", "", "Made by"), make("p", "", madeBy),
		...notes.length ? [make("h2", "", "Notes")] : [],
		...notes.map(note => make("p", isWarning(note) ? "alarm" : "", note)),
		...recordings.slice(0, MAX_DESCRIBED_RECORDINGS).flatMap(describeRecording),
		...rest > 0 ? [make("h2", "", `And ${counted(rest, "more recording")}`)] : []);
}

function droppedText() {
	const {isExact, tick, foldedDepth, lacksCallPlaces, leastSamples} = profile.samples;
	const dropped = [
		!isExact && tick > profile.facts.leastTick &&
			`times are rounded down to ${durationText(tick)}`,
		foldedDepth && `repeated recursion is folded beyond ${foldedDepth} calls`,
		lacksCallPlaces && "listings have only self costs",
		leastSamples && `callers with under ${leastSamples} samples are [pruned], so totals may ` +
			"be too low",
	].filter(Boolean);
	return !dropped.length ? "" : `To keep this page small, ${dropped.join("; ")}. ` +
		(leastSamples ? "Self figures are exact." : "Each function's figures are exact.");
}

/** @param {(recording: Recording) => string} factOf @param {string} noun */
function commonFact(factOf, noun) {
	const facts = [...new Set(profile.facts.recordings.map(factOf))].filter(Boolean);
	return facts.length > 2 ? counted(facts.length, noun) : facts.join(" and ");
}

function summaryText() {
	const {recordings, isDifferential} = profile.facts, all = threadLanes().cost;
	const cost = keptSums().whole, whole = wholeStretch();
	const {unit} = chosenEvent(), {from, to} = parseStretch(state.range) || whole;
	const length = Math.max(0, Math.min(to, whole.to) - Math.max(from, whole.from));
	/** @param {number} side */
	const size = side => isElapsed() ? `${weightText(cost[side + WEIGHT])} of threads' time`
		: `${counted(cost[side + SAMPLES], "sample")}, ` +
		`${weightText(cost[side + WEIGHT])} ${unit === TIME_UNIT ? "of CPU time" : unit}`;
	const isPart = !isDifferential && cost[SAMPLES] < all[SAMPLES];
	return [
		comparisonText(),
		isComparing() ? `old: ${size(OLD)} → new: ${size(0)}`
			: size(0) + (hasTimes() ? ` in ${durationText(length)}` : ""),
		isPart && `selected: ${percentText(shareOf(cost[WEIGHT], all[WEIGHT]))} of the page`,
		commonFact(recording => recording.events, "setting"),
		commonFact(recording => recording.host, "host"),
		commonFact(recording => recording.cpu, "CPU model"),
		recordings.length > 1 && counted(recordings.length, "recording"),
		showsClock() ? `${momentsText({from, to}, " to ")}, local time`
			: recordings.length === 1 && startText(recordings[0]),
	].filter(Boolean).join(" · ");
}

const renderFlaws = remembered(() => [functionCosts()], () => {
	const {notes} = profile.facts;
	const cut = shareOfKept(functionCosts().row(FUNCTION_TRUNCATED).total);
	const lost = lossesBySide().map(({side, losses}) => counted(
		losses.reduce((sum, [, samples]) => sum + samples, 0), `${side} sample`.trim()));
	const warnings = notes.filter(isWarning).length;
	const explain = () => openDialog("about");
	const showCut = () => changeState({search: `"${nameOf(FUNCTION_TRUNCATED)}"`});
	byId("flaws").replaceChildren(
		...cut ? [makeButton("", showCut, `${percentText(cut)} cut stacks`)] : [],
		...lost.map(samples => makeButton("alarm", explain, `${samples} lost`)),
		...warnings ? [makeButton("alarm", explain, counted(warnings, "warning"))] : [],
		...notes.length > warnings
			? [makeButton("", explain, counted(notes.length - warnings, "note"))] : []);
});

function setUpHeader() {
	const {title, events} = profile.facts;
	byId("title").textContent = byId("title").title = document.title = title;
	byId("dropped").textContent = droppedText();
	byId("event").hidden = events.length < 2;
	byId("event").append(...events.map(({name, mask, twin}, number) => new Option(
		name + (twin ? `#${twin}` : "") + (mask ? `:0x${mask.toString(16)}` : ""),
		String(number))));
	byId("event").onchange = () => changeState({event: fieldById("event").value, lanes: ""});
	fillAbout();
	for (const id of ["about", "help"]) {
		const dialog = /** @type {HTMLDialogElement} */ (byId(id));
		byId(`show-${id}`).onclick = () => openDialog(id);
		dialog.getElementsByTagName("button")[0].onclick = () => dialog.close();
	}
}

function renderHeader() {
	byId("summary").textContent = summaryText();
	fieldById("event").value = String(eventNumber());
	renderFlaws();
}
