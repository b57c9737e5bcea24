// What facts.c writes. Times are nanoseconds on the page's time axis.

interface Facts {
	title: string;
	madeBy: string;
	isDifferential: boolean;
	hasTimeSelection: boolean;
	hasClockSelection: boolean;
	notes: string[];
	/** What the divisors count, by which the sides of a difference become comparable. */
	per: "run" | "second";
	events: {name: string, unit: string, mask: number, twin: number, divisor: number,
		oldDivisor: number, isElapsed: boolean}[];
	/** At which samples of elapsed time have been cut; 0 if there are none. */
	leastTick: number;
	recordings: Recording[];
	tracks: Track[];
	functions: [kind: number, image: number, name: string, label?: string][];
	images: string[];
	runtimes: Runtime[];
	losses: [time: number, samples: number, isOld: boolean][];
	/** By function: its blocks, or why it has none. One that there was no room for is absent. */
	source?: Record<number, Block[] | string | undefined>;
	assembly?: Record<number, Block[] | string | undefined>;
}

interface Recording {
	isOld: boolean;
	command: string;
	host: string;
	kernel: string;
	machine: string;
	cpu: string;
	cpus: number;
	recorder: string;
	events: string;
	startedMs: number;
	offset: number;
	duration: number;
}

/** One event of one thread, in one state. */
interface Track {
	isOld: boolean;
	event: number;
	host: string;
	process: string;
	thread: string;
	pid: number;
	tid: number;
	/** Both only for elapsed time. */
	state?: string;
	isIdle?: boolean;
}

interface Runtime {
	isOld: boolean;
	host: string;
	process: string;
	pid: number;
	counters: Counter[];
}

/** Its points come from the columns. A value holds until the next. */
interface Counter {
	name: string;
	unit: string;
	isLevel: boolean;
	points: [time: number, value: number][];
}

/** A row with an empty `where` stands for rows that are left out. */
interface Block {
	title: string;
	remark: string;
	rows: [place: number, where: string, text: string, origin?: string][];
}

// Browsers have it, and Debian's TypeScript does not know it yet.
declare var DecompressionStream: {
	prototype: DecompressionStream;
	new(format: "deflate"): DecompressionStream;
};
interface DecompressionStream extends GenericTransformStream {}
