// JavaScript that is awkward to profile. The first argument names what to do.
'use strict';

const { Worker, isMainThread } = require('worker_threads');

function burn(ms) {
  let total = 0;
  for (const end = Date.now() + ms; Date.now() < end;) {
    for (let i = 0; i < 1e4; i++) total = (total + i) % 1003;
  }
  return total;
}

function inWorker() { return burn(300) + 1; }

function inMain() { return burn(300) + 1; }

function nap(ms) { Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms); }

const modes = {
  workers() { new Worker(__filename).on('exit', inMain); },

  // Caller N calls only helper N, which calls only rest N % 7. The collector moves and frees them
  // all, and rests for every other fifth of a second.
  endlessEval(seconds = 1) {
    global.rests = [0, 1, 2, 3, 4, 5, 6].map((r) => (0, eval)(
      `(function rest${r}() { let t = []; for (let i = 0; i < 1e4; i++) t = [i]; return t; })`));
    for (let n = 0, end = Date.now() + 1000 * seconds; Date.now() < end; n++) {
      (0, eval)(`(() => {
        function helper${n}() {
          let t = [];
          for (let i = 0; i < 1e4; i++) t = [i];
          return t.concat(rests[${n % 7}]());
        }
        function caller${n}() { return helper${n}().length; }
        return caller${n}(); })()`);
      if (n % 100 === 0 && (end - Date.now()) % 400 < 200) global.gc();
    }
  },

  // Each worker's code lands where that of the one before it was.
  workersInTurn(n = 100) {
    new Worker(`function helper${n}() { let t; for (let i = 0; i < 3e4; i++) t = [i]; return t; }
      function caller${n}() { return helper${n}().length; }
      for (const end = Date.now() + 60; Date.now() < end;) caller${n}();`, { eval: true })
      .on('exit', () => n < 115 && modes.workersInTurn(n + 1));
  },

  // Compaction moves the bytecode that its baseline code points to, and unmaps where that was.
  largeHeap() {
    const grow = (depth) => (depth ? { left: grow(depth - 1), right: grow(depth - 1) } : {});
    const kept = [];
    function step(n) { kept[n % 20] = grow(14); }
    for (let n = 0, end = Date.now() + 1500; Date.now() < end; n++) {
      step(n);
      if (n % 100 === 0) global.gc();
    }
  },

  matching() {
    const text = 'ab'.repeat(2000);
    for (const end = Date.now() + 300; Date.now() < end;) /^(a|b)*c/.test(text);
  },

  serve() {
    require('fs').writeSync(1, 'ready\n');
    for (;;) inMain();
  },

  waits() { nap(400); },

  waitsLong() {
    global.gc();
    require('fs').writeSync(1, 'ready\n');
    nap(60000);
  },
};

if (isMainThread) modes[process.argv[2]](...process.argv.slice(3));
else inWorker();
