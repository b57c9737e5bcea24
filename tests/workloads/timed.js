// Spends CPU time in known ways, and prints that of each function as JSON. Takes the seconds.
'use strict';

const spent = {};

function mix(value) {
  return (value * 31 + 7) % 1000003; // line: mix
}

function spin(rounds) {
  let total = 0;
  for (let i = 0; i < rounds; i++) {
    total = mix(total + i); // line: spin
  }
  return total;
}

class Shop {
  checkout() {
    return spin(600000) + 1; // line: checkout
  }
}

function größe() {
  return spin(300000) + 1;
}

function withClosures() {
  let total = 0;
  for (let i = 0; i < 1500; i++) {
    const padding = new Array(100).fill(i);
    total += [1, 2].map(function fresh(item) { return spin(100) + item + padding.length; })[0];
  }
  return total;
}

function* numbers() {
  for (let i = 0; i < 20; i++) {
    yield spin(20000);
  }
}

function withGenerator() {
  return [...numbers()].length;
}

function timed(work) {
  const start = performance.now();
  work();
  spent[work.name] = (spent[work.name] || 0) + performance.now() - start;
}

const end = performance.now() + 1000 * Number(process.argv[2]);
while (performance.now() < end) {
  [Shop.prototype.checkout, größe, withClosures, withGenerator].forEach(timed);
}
console.log(JSON.stringify(spent));
