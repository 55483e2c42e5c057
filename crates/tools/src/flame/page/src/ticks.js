// The marks on an axis of time.

/**
 * @param {import("./spans.js").Times} times
 * @param {number} width In pixels.
 * @returns {{ time: number, label: string }[]} Round times, far enough apart for their labels.
 */
export function ticksIn([from, to], width) {
  const least = Math.max(1, ((to - from) * 90) / width);
  const step = [1, 2, 5, 10].map((times) => times * 10 ** Math.floor(Math.log10(least))).find((ns) => ns >= least);
  const ticks = [];
  for (let tick = Math.ceil(from / (step ?? 1)); step && tick * step <= to && ticks.length < width; tick++) {
    ticks.push({ time: tick * step, label: `${Number(((tick * step) / 1e9).toFixed(9))} s` });
  }
  return ticks;
}
