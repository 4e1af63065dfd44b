//! What the fuzz targets share.
//!
//! A kernel target reads its bytes as a case of one of its families. A parser target reads them
//! twice: as a file, which must give a value or an error, and as the description of a valid file,
//! which must give back the values that went into it.

use arbitrary::{Arbitrary, Unstructured};
use convlane::graph::{Graph, Kind, Node, Op, Program};
use convlane::{Backend, Engine};
use convlane_check::families;

/// The target that fuzzes a family. None is left out, since `layers` takes the rest.
fn target_of(family: &str) -> &'static str {
    match family.split('_').next() {
        Some("gemm" | "vector") => "gemm",
        Some("conv") => "conv",
        Some("device") => "device",
        Some("int8") => "int8",
        Some("toeplitz") => "toeplitz",
        Some("fft" | "fir" | "filter") => "signal",
        _ => "layers",
    }
}

/// Checks one case on every backend. The first byte chooses among the target's families.
pub fn check_family(target: &str, bytes: &[u8]) {
    let own: Vec<_> = families::ALL.iter().filter(|f| target_of(f.name) == target).collect();
    assert!(!own.is_empty(), "the target {target} has no family");
    if let Some((&choice, case)) = bytes.split_first() {
        (own[usize::from(choice) % own.len()].fuzz)(case);
    }
}

/// The description that the bytes spell.
pub fn described<'a, T: Arbitrary<'a>>(bytes: &'a [u8]) -> T {
    T::arbitrary_take_rest(Unstructured::new(bytes)).expect("any bytes make a description")
}

/// Changes to a valid file, which reach deeper into a parser than random bytes do.
#[derive(Arbitrary, Debug)]
pub struct Damage {
    overwrites: [Option<(u16, u8)>; 3],
    cut: Option<u16>,
}

impl Damage {
    /// The file with some bytes overwritten, and perhaps cut short.
    pub fn apply(&self, mut file: Vec<u8>) -> Vec<u8> {
        let len = file.len();
        for &(at, byte) in self.overwrites.iter().flatten().filter(|_| len > 0) {
            file[usize::from(at) % len] = byte;
        }
        file.truncate(self.cut.map_or(len, usize::from));
        file
    }
}

/// Runs a small graph on the fastest backend and the plain loops. If it has no sums of floats,
/// they must give the same bytes.
pub fn run_graph(graph: &Graph) {
    let is_small = graph.values().iter().all(|value| value.elements() <= 20_000)
        && graph.nodes().iter().all(|node| graph.multiply_adds(node) <= 200_000);
    if !is_small {
        return;
    }
    let input = Vec::from_iter((0..graph.input().bytes()).map(|at| (at * 37 % 191) as u8));
    let [fast, plain] = [Backend::detect(), Backend::Loops].map(|backend| {
        let engine = Engine::default().with_backend(backend).unwrap().with_threads(1).unwrap();
        let program = Program::new(&engine, graph).ok().filter(|it| it.arena_bytes() < 1 << 24)?;
        let mut output = vec![0; graph.output().bytes()];
        program.run_into(&input, &mut output).unwrap();
        Some(output)
    });
    let is_exact =
        |node: &Node| node.op == Op::Convert || graph.values()[node.output].kind != Kind::F32;
    if let (Some(fast), Some(plain), true) = (fast, plain, graph.nodes().iter().all(is_exact)) {
        assert_eq!(fast, plain);
    }
}
