// An exported model, for a browser or Node.js. The crate must be named `model`.

const PAGE_BYTES = 65536;

export class Model {
  /** `bytes` are those of `model.wasm`. */
  static async load(bytes) {
    return new Model((await WebAssembly.instantiate(bytes)).instance.exports);
  }

  constructor(exports) {
    this.exports = exports;
    this.inputLength = exports.model_input_len();
    // Fresh pages hold the arena, and after it a raw sample.
    const arenaBytes = exports.model_arena_bytes();
    const pages = Math.ceil((arenaBytes + 4 * this.inputLength) / PAGE_BYTES);
    this.arena = exports.memory.grow(pages) * PAGE_BYTES;
    this.sample = new Float32Array(exports.memory.buffer, this.arena + arenaBytes, this.inputLength);
  }

  /** Checks the model against the host that exported it, and returns the backend's name. */
  selfTest() {
    if (this.exports.model_self_test(this.arena) !== 0) throw new Error("the self-test failed");
    return this.#text(this.exports.model_backend());
  }

  /** The scores, class and label for raw values, such as pixels. */
  predict(raw) {
    const { exports, arena, sample } = this;
    if (raw.length !== sample.length) throw new Error(`a sample has ${sample.length} values, not ${raw.length}`);
    sample.set(raw);
    exports.model_set_floats(arena, sample.byteOffset);
    if (exports.model_predict(arena) !== 0) throw new Error("a kernel refused to run");
    const scores = Float32Array.from({ length: exports.model_output_len() }, (_, at) => exports.model_value(arena, at));
    const index = exports.model_class(arena);
    return { scores, index, label: this.#text(exports.model_label(index)) };
  }

  #text(address) {
    const bytes = new Uint8Array(this.exports.memory.buffer, address);
    return address === 0 ? undefined : new TextDecoder().decode(bytes.subarray(0, bytes.indexOf(0)));
  }
}
