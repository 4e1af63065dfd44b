// Writes to `outputs` the scores of each raw sample in `inputs`: node predict.mjs MODEL.wasm
import { readFileSync, writeFileSync } from "node:fs";
import { Model } from "../../firmware/wasm/model.mjs";

const model = await Model.load(readFileSync(process.argv[2]));
const [inputs, scores] = [readFileSync("inputs"), []];
for (let at = 0; at < inputs.length; at += model.inputLength) {
  scores.push(...model.predict(inputs.subarray(at, at + model.inputLength)).scores);
}
writeFileSync("outputs", Float32Array.from(scores));
