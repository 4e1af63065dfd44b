// Usage: node classify.mjs MODEL.wasm PICTURE.pgm
import { readFileSync } from "node:fs";
import { Model } from "./model.mjs";

const model = await Model.load(readFileSync(process.argv[2]));
console.log(`self-test passed on ${model.selfTest()}`);

const pixels = readFileSync(process.argv[3]).subarray(-model.inputLength);
const { index, label } = model.predict(pixels);
console.log(`class ${index}: ${label}`);
