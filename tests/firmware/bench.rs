//! A folder outside the checkout, in which a test exports, builds and runs.

use convlane::data::{self, Dataset};
use convlane::formats;
use convlane::model::{Builtin, Model};
use convlane::nn::Network;
use convlane::train::{Recipe, fit};
use convlane::{Engine, graph::Graph};
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

pub const M4: &str = "thumbv7em-none-eabihf";
pub const M0: &str = "thumbv6m-none-eabi";
pub const RISCV: &str = "riscv32imc-unknown-none-elf";
pub const WASM: &str = "wasm32-unknown-unknown";

const RAM_BYTES: usize = 16 << 20;
const PAINT: u8 = 0xc5;

pub fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Where every crate is built, so that the core is compiled once for each chip.
pub fn built(path: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("firmware").join(path)
}

pub static DATA: LazyLock<Dataset> = LazyLock::new(|| data::fashion_sample().unwrap().train);

/// LeNet-5 after a little training, and in int8.
pub static LENET: LazyLock<(Model, Model<Graph>)> = LazyLock::new(|| {
    let (engine, architecture) =
        (Engine::default(), Builtin::Lenet5.architecture(DATA.shape(), 10).unwrap());
    let model = fit(
        &engine,
        Network::new(architecture, 0).unwrap(),
        &DATA,
        Recipe { epochs: 6, ..Recipe::default() },
    )
    .unwrap();
    let quantized = model.quantize(&engine, &DATA.select(0..200).unwrap()).unwrap();
    (model, quantized)
});

pub struct Bench {
    folder: tempfile::TempDir,
    /// Crates of one name replace each other's results, so tests take turns.
    _turn: MutexGuard<'static, ()>,
}

impl Bench {
    /// It holds the examples, the runner, and LeNet-5 as `f32.safetensors` and `int8.safetensors`.
    pub fn new() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let bench = Self { folder: tempfile::tempdir().unwrap(), _turn };
        let [examples, runner] = ["firmware/.", "tests/firmware/runner"].map(source);
        bench.run(".", Command::new("cp").arg("-R").args([examples, runner]).arg("."));
        for (file, folder) in [
            ("tests/firmware/counter.rs", "."),
            ("tests/firmware/memory.x", "runner"),
            ("firmware/riscv/virt.x", "runner"),
        ] {
            bench.run(".", Command::new("cp").arg(source(file)).arg(folder));
        }
        formats::model::write(bench.path("f32.safetensors"), &LENET.0).unwrap();
        formats::model::write_quantized(bench.path("int8.safetensors"), &LENET.1).unwrap();
        bench
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// What a command prints. It must succeed.
    #[track_caller]
    pub fn run(&self, folder: &str, command: &mut Command) -> String {
        command
            .current_dir(self.path(folder))
            .env("CARGO_TARGET_DIR", built(""))
            .env_remove("CONVLANE_BACKEND");
        let output = command
            .stdin(Stdio::null())
            .output()
            .unwrap_or_else(|cause| panic!("{command:?}: {cause}"));
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(output.status.success(), "{command:?} gave {}:\n{text}", output.status);
        text
    }

    /// Runs a command line whose words are split at spaces.
    #[track_caller]
    pub fn line(&self, folder: &str, line: &str) -> String {
        let mut words = line.split(' ');
        self.run(folder, Command::new(words.next().unwrap()).args(words))
    }

    #[track_caller]
    pub fn convlane(&self, arguments: &str) -> Value {
        let mut command = Command::new(env!("CARGO_BIN_EXE_convlane"));
        serde_json::from_str(&self.run(".", command.args(arguments.split(' ')).arg("--json")))
            .unwrap()
    }

    /// Runs a program of the runner on `inputs`. Gives its outputs, and on Cortex-M4 the bytes of
    /// RAM that it used: statics from the bottom, and the stack from the top.
    pub fn runner(&self, program: &str, target: &str, inputs: &[u8]) -> (Vec<u8>, usize) {
        fs::write(self.path("runner/inputs"), inputs).unwrap();
        fs::write(self.path("runner/ram"), vec![PAINT; RAM_BYTES]).unwrap();
        let ram = " -- -object memory-backend-file,id=ram,size=16M,mem-path=ram,share=on -machine memory-backend=ram";
        let options = if target == M4 { ram } else { "" };
        self.line(
            "runner",
            &format!("cargo run -q --release --target {target} --bin {program}{options}"),
        );
        let ram = fs::read(self.path("runner/ram")).unwrap();
        let unused = ram.split(|&byte| byte != PAINT).map(<[u8]>::len).max().unwrap();
        (fs::read(self.path("runner/outputs")).unwrap(), RAM_BYTES - unused)
    }

    pub fn lint(&self, folder: &str, options: &str) {
        self.line(folder, &format!("cargo clippy -q --release {options} -- -D warnings"));
    }
}
