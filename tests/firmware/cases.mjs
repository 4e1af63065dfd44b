// Runs the families of cases: node cases.mjs FAMILIES.wasm
import { readFileSync, writeSync } from "node:fs";

const host = {
  print_bytes: (start, length) => writeSync(1, Buffer.from(instance.exports.memory.buffer, start, length) + "\n"),
  exit: process.exit,
};
const { instance } = await WebAssembly.instantiate(readFileSync(process.argv[2]), { host });
instance.exports.run();
