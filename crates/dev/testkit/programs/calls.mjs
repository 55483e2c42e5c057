// Makes calls of every kind that V8 has frames for, for the seconds of CPU time that it is given. The functions are tiny, so
// many samples fall where a frame is half made. Each name is its caller's with one more letter, so a wrong stack shows by itself.
// This € makes V8 keep the source in two-byte characters.

/** It is a WebAssembly module that exports `run(count)`, which calls its import `m.f` that often. */
const WASM = Buffer.from(
  "0061736d0100000001080260000060017f00020701016d01660000030201010707010372756e00010a12011000034010002000" +
    "41016b22000d000b0b",
  "hex",
);
const wasm = new WebAssembly.Instance(new WebAssembly.Module(WASM), { m: { f: _wa } }).exports;
const TEXT = "abcdefghij".repeat(40);
let total = 0;

/** @param {number} n */ function _aaa(n) { return n & 7; }
/** @param {number} n */ function _aa(n) { return _aaa(n, n, n) + 1; }
/** @param {number} n */ function _a(n) { return _aa(n) + _aa(); }

class _ca {
  /** @param {number} n */ constructor(n) { this.n = _caa(n); }
}
/** @param {number} n */ function _caa(n) { return n + 1; }
/** @param {number} n */ function _c(n) { return new _ca(n).n; }

/** @param {number} n */ function* _ga(n) { yield n; yield n + 1; }
/** @param {number} n */ function _g(n) { for (const each of _ga(n)) total += each; }

/** @param {number} n */ function _j(n) { return JSON.stringify({ toJSON: function _ja() { return _jaa(n); } }); }
/** @param {number} n */ function _jaa(n) { for (let left = 50; left > 0; left--) n = (n * 3) % 101; return n; }

/** @param {number} n */ function _s(n) { return [3, n, 1, 2].sort(function _sa(a, b) { return a - b + n - n; }); }

/** @param {number} n */ function _ta(n) { throw n; }
/** @param {number} n */ function _t(n) { try { _ta(n); } catch (thrown) { total += thrown; } }

function _r() { return /(b|d)[a-z]{3}x/.test(TEXT); }

function _wa() { total++; }
function _w() { wasm.run(20); }

/** @param {number} n */
function _(n) {
  for (let left = 30; left > 0; left--) total += _a(n) + _c(n);
  _g(n);
  _j(n);
  _s(n);
  _r();
  _w();
  if (n % 8 === 0) _t(n);
}

while (process.cpuUsage().user < Number(process.argv[2]) * 1e6) {
  for (let n = 0; n < 1000; n++) _(n);
}
console.log(total);
