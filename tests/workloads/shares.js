// Spends 70% and 30% of its time in two functions.
function cpuMs() {
  const used = process.cpuUsage();
  return (used.user + used.system) / 1000;
}

function seventy(x) {
  for (let i = 0; i < 700000; i++) x = (Math.imul(x, x) + i) | 0; /* line: seventy */
  return x;
}

function thirty(x) {
  for (let i = 0; i < 300000; i++) x = (Math.imul(x, x) + i) | 0;
  return x;
}

function outer() {
  let x = 3;
  for (const end = cpuMs() + 800; cpuMs() < end;) x = thirty(seventy(x));
  return x;
}

outer();
