// Spends 75% of its time under `heavy` and 25% under `light`, until it has used the seconds of CPU time that it is given.
// A second argument is a number of worker threads, which do the same. The tests know the lines of the calls.
"use strict";
const { Worker, isMainThread, workerData } = require("node:worker_threads");

/** @param {number} count */
function spin(count) {
  let sum = 0;
  for (let index = 0; index < count; index++) sum = (sum * 31 + index) % 1009;
  return sum;
}

/** @param {number} count */
function heavy(count) {
  return spin(3 * count) + 1;
}

class Job {
  /** @param {number} count */
  light(count) {
    return [count].map((each) => spin(each))[0];
  }
}

/** @param {number} seconds */
function main(seconds) {
  const job = new Job();
  let sum = 0;
  while (process.cpuUsage().user < seconds * 1e6) {
    // Rounds of one length could keep step with the samples.
    const count = 5000 + Math.floor(Math.random() * 10000);
    sum += heavy(count);
    sum += job.light(count);
  }
  return sum;
}

const seconds = isMainThread ? Number(process.argv[2]) : workerData;
for (let left = isMainThread ? Number(process.argv[3] ?? 0) : 0; left > 0; left--) {
  new Worker(__filename, { workerData: seconds });
}
console.log("started");
main(seconds);
