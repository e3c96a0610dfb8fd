// Runs Perfetto's trace processor, as built for its web page, in Node: node engine.js FOLDER < requests > replies
// The bundle expects a web worker, so it is given the few globals of one that it uses.
'use strict';
const fs = require('node:fs');
const path = require('node:path');
const vm = require('node:vm');

const folder = process.argv[2];

class FileRequest {
  open(method, name) { this.name = name; }
  send() { this.response = fs.readFileSync(path.join(folder, path.basename(this.name))); }
}

const worker = vm.createContext({
  WorkerGlobalScope: class {},
  XMLHttpRequest: FileRequest,
  location: {href: 'file:///engine_bundle.js'},
  console: new console.Console(process.stderr),
  URL, TextDecoder, Uint8Array, crypto: require('node:crypto').webcrypto, performance, setTimeout,
});
worker.self = worker;
vm.runInContext(fs.readFileSync(path.join(folder, 'engine_bundle.js'), 'utf8'), worker);

const port = {postMessage: (reply) => process.stdout.write(reply)};
worker.onmessage({data: port});
setImmediate(() => port.onmessage({data: fs.readFileSync(0)}));  // After the promises with which it starts.
