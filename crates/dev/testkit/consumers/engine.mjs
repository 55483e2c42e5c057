// Runs the trace processor of Perfetto's web UI, from the directory that is the argument. Its requests come from
// standard input and its answers go to standard output.

import fs from "node:fs";
import path from "node:path";
import process from "node:process";
import vm from "node:vm";

/** @param {string} name */
const read = (name) => fs.readFileSync(path.join(process.argv[2], name));

// The bundle takes itself for a web worker, which fetches its WebAssembly.
class XMLHttpRequest {
  /**
   * @param {string} _method
   * @param {string} name
   */
  open(_method, name) {
    this.response = new Uint8Array(read(name)).buffer;
  }

  send() {}
}

/** @type {{ location: { href: string }, onmessage?: (message: { data: object }) => void }} */
const self = { location: { href: "" } };
// It refuses to start where it sees Node's `process`.
Object.assign(globalThis, { self, XMLHttpRequest, WorkerGlobalScope: class {}, importScripts() {}, process: undefined });
vm.runInThisContext(read("engine_bundle.js").toString());

/** @type {{ postMessage: (bytes: Uint8Array) => void, onmessage?: (message: { data: Uint8Array }) => void }} */
// eslint-disable-next-line no-restricted-properties -- This is no document.
const port = { postMessage: (bytes) => void process.stdout.write(bytes) };
self.onmessage?.({ data: port });
process.stdin.on("data", (/** @type {Buffer} */ data) => port.onmessage?.({ data }));
