// Spends 70% and 30% of its time in two functions. The turns go by the CPU clock and are long:
// a fixed amount of work varies with the compiler's tier, and can fall in step with the sampling.
function cpuMs() {
  const used = process.cpuUsage();
  return (used.user + used.system) / 1000;
}

function seventy(x) {
  for (let i = 0; i < 500000; i++) x = (Math.imul(x, x) + i) | 0; /* line: seventy */
  return x;
}

function thirty(x) {
  for (let i = 0; i < 500000; i++) x = (Math.imul(x, x) + i) | 0;
  return x;
}

function outer() {
  let x = 3;
  for (let turn = 0; turn < 4; turn++) {
    for (const end = cpuMs() + 140; cpuMs() < end;) x = seventy(x);
    for (const end = cpuMs() + 60; cpuMs() < end;) x = thirty(x);
  }
  return x;
}

outer();
