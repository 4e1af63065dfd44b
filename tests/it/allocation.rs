//! Running a plan or a training step allocates nothing, on any thread.

use convlane::conv::{self, Convolution};
use convlane::filter::{Border, Kernel, filter_into};
use convlane::graph::{Graph, Program};
use convlane::kernels::fir::Mode;
use convlane::kernels::gemm::Epilogue;
use convlane::ndarray::{Array1, Array2, Array4};
use convlane::nn::{Network, Window};
use convlane::signal::{Fir, FirStream, Toeplitz};
use convlane::train::{Batch, Optimizer, Predictor, Settings, Trainer};
use convlane::{Backend, Engine, Result, linalg};
use convlane_check::CountingAllocator;
use std::hint::black_box;

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

/// The allocations of all of an engine's threads in three calls of `work`, after a first call.
fn allocations(engine: &Engine, mut work: impl FnMut() -> Result<()> + Send) -> usize {
    let count = || match engine.threads() {
        1 => CountingAllocator::count(),
        _ => rayon::broadcast(|_| CountingAllocator::count()).into_iter().sum(),
    };
    engine.install(|| {
        work().unwrap();
        // Counting across threads allocates too, by the same amount each time.
        let [_, earlier, before] = [(); 3].map(|()| count());
        (0..3).try_for_each(|_| work()).unwrap();
        (count() - before).saturating_sub(before - earlier)
    })
}

fn engines() -> impl Iterator<Item = Engine> {
    [(Backend::detect(), 1), (Backend::detect(), 3), (Backend::Portable, 2)].into_iter().map(
        |(backend, threads)| {
            Engine::default().with_backend(backend).unwrap().with_threads(threads).unwrap()
        },
    )
}

#[track_caller]
fn assert_no_allocation(engine: &Engine, work: impl FnMut() -> Result<()> + Send) {
    assert_eq!(allocations(engine, work), 0, "{engine:?}");
}

#[test]
fn the_count_sees_one_allocation_in_each_call() {
    for engine in engines() {
        let allocate = || {
            black_box(Box::new(1));
            Ok(())
        };
        assert_eq!(allocations(&engine, allocate), 3);
    }
}

#[test]
fn products_and_filters_allocate_nothing() {
    let (square, mut out) = (Array2::ones((200, 200)), Array2::zeros((200, 200)));
    let (long, mut filtered) = (Array1::ones(1 << 15), Array1::zeros(1 << 15));
    let (a, x, taps) = (square.view(), long.view(), square.row(0));
    let blur = Kernel::gaussian(1.5).unwrap();
    for engine in &engines().collect::<Vec<_>>() {
        assert_no_allocation(engine, || {
            linalg::gemm(engine, a, a.t(), out.view_mut(), Epilogue::default())
        });
        assert_no_allocation(engine, || {
            filter_into(engine, a, &blur, Border::Reflect, out.view_mut())
        });
        let matrix = Toeplitz::new(engine, x, x).unwrap();
        assert_no_allocation(engine, || matrix.apply_into(x, filtered.view_mut()));
        let fir = Fir::new(engine, taps, x.len(), Mode::Same).unwrap();
        assert_no_allocation(engine, || fir.apply_into(x, filtered.view_mut()));
        let mut stream = FirStream::new(engine, taps, 1024).unwrap();
        assert_no_allocation(engine, || stream.process_into(x, filtered.view_mut()));
    }
}

#[test]
fn planned_convolutions_allocate_nothing() {
    use conv::Algorithm::*;
    let (input, weights) = (Array4::ones((2, 16, 26, 26)), Array4::ones((24, 16, 3, 3)));
    let mut output = Array4::zeros((2, 24, 24, 24));
    for engine in engines() {
        for algorithm in [Auto, Direct, Im2col, Winograd, Fft, Toeplitz] {
            let settings = conv::Settings { algorithm, ..conv::Settings::default() };
            let plan = Convolution::new(&engine, input.shape(), weights.view(), None, &settings);
            let plan = plan.unwrap();
            assert_no_allocation(&engine, || plan.run_into(input.view(), output.view_mut()));
        }
    }
}

#[test]
fn training_steps_and_predictions_allocate_nothing() {
    const SHAPE: [usize; 3] = [2, 12, 12];
    let inputs: Vec<f32> = (0..64 * 288).map(|at| (at % 17) as f32 / 17.0).collect();
    let classes: Vec<u32> = (0..64).map(|sample| sample % 3).collect();
    let batch = Batch::new(&inputs, &SHAPE).with_classes(&classes);
    let features = Network::builder(&SHAPE).conv(8, Window::new(3)).batch_norm().relu().max_pool(2);
    let network = features.flatten().dropout(0.2).dense(3).build(0).unwrap();
    let mut outputs = [0.01; 64 * 3];
    for engine in engines() {
        for optimizer in [Optimizer::sgd(0.01, 0.9), Optimizer::adam(0.001)] {
            let settings = Settings { optimizer, ..Settings::default() };
            let mut trainer = Trainer::new(&engine, network.clone(), settings).unwrap();
            assert_no_allocation(&engine, || trainer.train(&batch).map(drop));
            assert_no_allocation(&engine, || {
                trainer.forward(&batch)?;
                trainer.backward(&outputs)?;
                trainer.step()
            });
        }
        let predictor = Predictor::new(&engine, &network).unwrap();
        assert_no_allocation(&engine, || predictor.run_into(&batch, &mut outputs));
    }
}

#[test]
fn a_quantised_graph() {
    let network = Network::builder(&[3, 16, 16]).conv(8, Window::new(3)).relu().max_pool(2);
    let graph = Graph::from_network(&network.flatten().dense(4).build(0).unwrap()).unwrap();
    for engine in engines() {
        let program =
            Program::new(&engine, &graph.quantize(&engine, &[0.5; 768]).unwrap()).unwrap();
        let (inputs, mut outputs) = (vec![0; 400 * 768 * 4], vec![0; 400 * 4 * 4]);
        assert_no_allocation(&engine, || program.run_into(&inputs, &mut outputs));
    }
}
