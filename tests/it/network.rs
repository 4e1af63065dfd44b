//! Building, running and training networks: edge cases, refusals and reproducibility.

use convlane::nn::{Builder, Conv, Layer, Network, Window};
use convlane::train::{Augmentation, Batch, Loss, Optimizer, Predictor, Settings, Trainer};
use convlane::{Backend, Engine, Padding};
use ndarray::{Array, s};

fn engines() -> impl Iterator<Item = Engine> {
    Backend::available().map(|backend| Engine::default().with_backend(backend).unwrap())
}

fn noise(len: usize) -> Vec<f32> {
    (0..len).map(|at| (at * at % 1013) as f32 / 500.0 - 1.0).collect()
}

#[track_caller]
fn assert_close<'a>(found: impl IntoIterator<Item = &'a f32>, expected: &[f32]) {
    let found: Vec<f32> = found.into_iter().copied().collect();
    let close = found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-6);
    assert!(close && found.len() == expected.len(), "{found:?} is not {expected:?}");
}

#[track_caller]
fn assert_refused<T>(result: convlane::Result<T>, words: &str) {
    let message = result.err().expect("an error").to_string();
    assert!(message.contains(words), "{words:?} is not in {message:?}");
}

fn run(engine: &Engine, builder: Builder, input: &[f32]) -> Vec<f32> {
    let network = builder.build(0).unwrap();
    let batch = Batch::new(input, network.architecture().input_shape());
    Predictor::new(engine, &network).unwrap().run(&batch).unwrap().into_iter().collect()
}

#[test]
fn max_pooling_pads_with_nothing_and_puts_the_odd_cell_last() {
    let same = Window { padding: Padding::Same, ..Window::new(4) };
    for engine in engines() {
        let pool = |window, x: &[f32]| {
            run(&engine, Network::builder(&[1, x.len()]).layer(Layer::MaxPool(window)), x)
        };
        assert_eq!(pool(same, &[3.0, 1.0, 4.0, 2.0, 6.0]), [4.0, 4.0, 6.0, 6.0, 6.0]);
        assert_eq!(
            pool(Window::new(3).padding(1), &[-7.0, -3.0, -9.0, -5.0]),
            [-3.0, -3.0, -3.0, -5.0]
        );
    }
}

#[test]
fn max_pooling_keeps_a_nan_in_any_place() {
    for (engine, channels) in
        engines().flat_map(|engine| (1..=33).map(move |count| (engine.clone(), count)))
    {
        let mut window = [5.0, f32::NAN, -2.0, 8.0];
        for _ in 0..4 {
            window.rotate_left(1);
            let pooled = run(
                &engine,
                Network::builder(&[channels, 2, 2]).max_pool(2),
                &window.repeat(channels),
            );
            assert!(pooled.len() == channels && pooled.iter().all(|value| value.is_nan()));
        }
    }
}

#[test]
fn cross_entropy_of_large_equal_logits() {
    for engine in engines() {
        let mut network = Network::builder(&[1]).dense(5).build(0).unwrap();
        network.weights_mut("0.bias").unwrap().fill(4e8);
        let mut trainer = Trainer::new(&engine, network, Settings::default()).unwrap();
        let loss = trainer.train(&Batch::new(&[0.0], &[1]).with_classes(&[2])).unwrap();
        assert_close(&[loss as f32], &[1.609_438]);
        assert_close(trainer.gradient("0.bias").unwrap(), &[0.2, 0.2, -0.8, 0.2, 0.2]);
    }
}

#[test]
fn batch_norm_of_one_value_and_of_two() {
    for engine in engines() {
        let trainer = |shape| {
            Trainer::new(
                &engine,
                Network::builder(shape).batch_norm().build(0).unwrap(),
                Settings::default(),
            )
            .unwrap()
        };
        assert_refused(
            trainer(&[2, 1]).forward(&Batch::new(&[3.0, -8.0], &[2, 1])),
            "\"0\" (batch_norm): training needs more than one value",
        );
        let mut trainer = trainer(&[1, 2]);
        assert_close(
            trainer.forward(&Batch::new(&[2.0, 8.0], &[1, 2])).unwrap(),
            &[-0.999_999_4, 0.999_999_4],
        );
        assert_close(trainer.network().weights("0.running_mean").unwrap(), &[0.5]);
        assert_close(trainer.network().weights("0.running_var").unwrap(), &[2.7]);
    }
}

#[test]
fn dropout_drops_its_share_the_same_way_in_both_passes_and_on_every_backend() {
    let (ones, mut masks) = (vec![1.0; 20 * 500], Vec::new());
    let batch = Batch::new(&ones, &[1, 500]);
    for engine in engines() {
        let mut network =
            Network::builder(&[1, 500]).conv(1, Window::new(1)).dropout(0.2).build(0).unwrap();
        network.weights_mut("0.weight").unwrap().fill(0.8);
        network.weights_mut("0.bias").unwrap().fill(0.0);
        assert_eq!(
            Predictor::new(&engine, &network).unwrap().run(&batch).unwrap(),
            Array::from_elem(vec![20, 1, 500], 0.8)
        );
        let mut trainer = Trainer::new(&engine, network, Settings::default()).unwrap();
        let mask = trainer.forward(&batch).unwrap().to_vec();
        let kept = mask.iter().sum::<f32>();
        // 8000 is expected, with a deviation of 40.
        assert!((7850.0..8150.0).contains(&kept) && mask[..500] != mask[500..1000]);
        trainer.backward(&mask).unwrap();
        assert_eq!(trainer.gradient("0.bias").unwrap()[0], 1.25 * kept);
        trainer.set_steps(1);
        assert_ne!(trainer.forward(&batch).unwrap(), mask);
        masks.push(mask);
    }
    assert!(masks.iter().all(|mask| *mask == masks[0]));
}

#[test]
fn augmentation_gives_every_shift_and_flip_and_nothing_else() {
    let image = Array::from_shape_fn((2, 3, 4), |(c, y, x)| (1 + 12 * c + 4 * y + x) as f32);
    let mut padded = Array::zeros((2, 5, 6));
    padded.slice_mut(s![.., 1..4, 1..5]).assign(&image);
    let change = |index: usize| {
        padded.slice(s![.., index % 3..index % 3 + 3, index / 3 % 3..index / 3 % 3 + 4; if index < 9 { 1 } else { -1 }])
    };
    let settings = Settings {
        batch_size: 300,
        augmentation: Augmentation { shift: 1, flip: true },
        ..Settings::default()
    };
    let copy = Conv { groups: 2, bias: false, ..Conv::new(2, Window::new(1)) };
    let mut network = Network::builder(&[2, 3, 4]).layer(Layer::Conv(copy)).build(0).unwrap();
    network.weights_mut("0.weight").unwrap().fill(1.0);
    let mut trainer = Trainer::new(&Engine::default(), network, settings).unwrap();
    let (images, mut seen) = (image.as_slice().unwrap().repeat(300), [false; 18]);
    for changed in trainer.forward(&Batch::new(&images, &[2, 3, 4])).unwrap().chunks(24) {
        seen[(0..18).find(|&index| change(index).iter().eq(changed)).expect("a shift or flip")] =
            true;
    }
    assert_eq!(seen, [true; 18]);
}

fn with_every_kind_of_stage() -> Network {
    let window = Window::new(3).padding(1);
    let features =
        Network::builder(&[3, 8, 8]).conv(16, window).batch_norm().relu().conv(16, window).relu();
    features.max_pool(2).flatten().dropout(0.3).dense(100).relu().dense(4).build(1).unwrap()
}

#[test]
fn training_gives_the_same_bits_on_any_number_of_threads() {
    let (inputs, classes) = (noise(70 * 192), (0..70).map(|at| at % 4).collect::<Vec<_>>());
    let (batch, rows) =
        (Batch::new(&inputs, &[3, 8, 8]).with_classes(&classes), Vec::from_iter(3..20));
    let augmentation = Augmentation { shift: 2, flip: true };
    let settings = Settings {
        batch_size: 70,
        optimizer: Optimizer::adam(0.01),
        augmentation,
        ..Settings::default()
    };
    let [one, two, three] = [1, 2, 3].map(|threads| {
        let engine = Engine::default().with_threads(threads).unwrap();
        let mut trainer = Trainer::new(&engine, with_every_kind_of_stage(), settings).unwrap();
        let losses = [batch, batch.rows(&rows), batch].map(|batch| trainer.train(&batch).unwrap());
        (
            losses,
            Predictor::new(&engine, trainer.network()).unwrap().run(&batch).unwrap(),
            trainer.into_network(),
        )
    });
    assert!(one == two && one == three && one.2 != with_every_kind_of_stage());
}

#[test]
fn a_step_in_pieces_and_a_roomier_trainer_give_the_same_step() {
    let (inputs, targets, mut gradient) = (noise(70 * 192), noise(70 * 4), vec![0.0; 70 * 4]);
    let batch = Batch::new(&inputs, &[3, 8, 8]).with_values(&targets);
    let [mut whole, mut pieces] = [70, 1000].map(|batch_size| {
        let settings = Settings { batch_size, loss: Loss::SquaredError, ..Settings::default() };
        Trainer::new(&Engine::default(), with_every_kind_of_stage(), settings).unwrap()
    });
    whole.train(&batch).unwrap();
    let outputs = pieces.forward(&batch).unwrap();
    convlane::train::loss_and_gradient(Loss::SquaredError, 70, outputs, &targets, &mut gradient)
        .unwrap();
    pieces.backward(&gradient).unwrap();
    pieces.step().unwrap();
    for ((_, whole), (_, pieces)) in whole.network().tensors().zip(pieces.network().tensors()) {
        assert_close(pieces, whole);
    }
}

#[test]
fn fine_tuning_changes_only_the_new_head() {
    let mut base = with_every_kind_of_stage();
    for node in base.architecture().nodes().to_vec() {
        base.set_frozen(&node.name, true).unwrap();
    }
    let (engine, inputs) = (Engine::default(), noise(2 * 192));
    assert_refused(Trainer::new(&engine, base.clone(), Settings::default()), "frozen");
    let start = base.with_new_head(7, 0).unwrap();
    let optimizer = Optimizer::adamw(0.1, 0.1);
    let mut trainer =
        Trainer::new(&engine, start.clone(), Settings { optimizer, ..Settings::default() })
            .unwrap();
    trainer.train(&Batch::new(&inputs, &[3, 8, 8]).with_classes(&[6, 0])).unwrap();
    for (((tensor, now), (_, start)), (_, base)) in
        trainer.network().tensors().zip(start.tensors()).zip(base.tensors())
    {
        assert!(if tensor.layer == 10 { now != start } else { now == base }, "{}", tensor.name);
    }
}

#[test]
fn a_loss_that_is_not_finite_changes_nothing() {
    let mut trainer =
        Trainer::new(&Engine::default(), with_every_kind_of_stage(), Settings::default()).unwrap();
    let loss = trainer.train(&Batch::new(&[f32::NAN; 192], &[3, 8, 8]).with_classes(&[0])).unwrap();
    assert!(
        loss.is_nan() && trainer.steps() == 0 && *trainer.network() == with_every_kind_of_stage()
    );
}

#[test]
fn prediction_takes_any_strides_and_no_samples() {
    let network = Network::builder(&[3]).dense(2).build(0).unwrap();
    let predictor = Predictor::new(&Engine::default(), &network).unwrap();
    let columns = Array::from_shape_vec((3, 40), noise(120)).unwrap();
    let weights =
        network.weights("0.weight").unwrap().into_dimensionality::<ndarray::Ix2>().unwrap();
    let expected = columns.t().dot(&weights.t()) + network.weights("0.bias").unwrap();
    assert_close(&predictor.predict(&columns.t()).unwrap(), &Vec::from_iter(expected));
    assert_eq!(predictor.predict(&Array::zeros((0, 3))).unwrap().shape(), [0, 2]);
    assert_refused(predictor.predict(&columns), "takes samples [3], not [40]");
}

#[test]
fn a_mismatch_names_the_layer() {
    let refused = |builder: Builder, words| assert_refused(builder.architecture(), words);
    let image = || Network::builder(&[3, 8, 8]).relu().named("first");
    refused(image().dense(2), "layer \"1\" (dense), given [3, 8, 8]: it needs a flat input");
    refused(
        image().conv(2, Window::new(9)).named("wide"),
        "\"wide\" (conv), given [3, 8, 8]: the kernel spans 9",
    );
    refused(image().conv(2, Window::new(3).stride(0)), "the stride must be at least 1");
    refused(
        image().layer(Layer::Conv(Conv { groups: 2, ..Conv::new(2, Window::new(1)) })),
        "3 channels do not divide",
    );
    refused(image().max_pool(2).add("first"), "(add), given [3, 4, 4] and [3, 8, 8]");
    refused(image().max_pool(2).concat(&["first"]), "differ only in their channels");
    refused(image().add("later"), "no earlier layer is named \"later\"");
    refused(image().relu().named("first"), "that name is taken");
    refused(image().from("input").relu(), "\"first\" (relu): no later layer reads");
    refused(image().flatten().max_pool(2), "a window needs channels");
    refused(image().dropout(f32::NAN), "the rate must be");
    refused(image().flatten().dense(1 << 25), "at most 1073741824 weights");
    refused(image().conv(1, Window::new(1).padding(1 << 13)), "more than 67108864 values");
    refused(Network::builder(&[3]), "at least one layer");
}

#[test]
fn bad_batches_and_settings_are_refused() {
    fn trainer(settings: Settings) -> convlane::Result<Trainer> {
        Trainer::new(&Engine::default(), Network::builder(&[2]).dense(3).build(0)?, settings)
    }
    let settings = Settings { batch_size: 2, ..Settings::default() };
    assert_refused(trainer(Settings { batch_size: 0, ..settings }), "the batch size must be");
    assert_refused(
        trainer(Settings { optimizer: Optimizer::sgd(f32::NAN, 0.0), ..settings }),
        "the learning rate",
    );
    assert_refused(
        trainer(Settings { optimizer: Optimizer::sgd(0.1, 1.0), ..settings }),
        "the momentum",
    );
    let (mut trainer, batch) = (trainer(settings).unwrap(), Batch::new(&[0.0; 4], &[2]));
    assert_refused(trainer.train(&batch), "no targets");
    assert_refused(trainer.train(&batch.with_classes(&[0, 3])), "class 3");
    assert_refused(trainer.train(&batch.with_values(&[0.0; 5])), "need 3 targets each");
    assert_refused(trainer.train(&batch.rows(&[2])), "row 2");
    assert_refused(trainer.train(&batch.rows(&[0, 0, 1])), "1 to 2 samples, not 3");
    assert_refused(trainer.train(&Batch::new(&[0.0; 3], &[2])), "not whole samples");
    assert_refused(trainer.backward(&[0.0; 6]), "needs a forward pass");
    trainer.forward(&batch).unwrap();
    assert_refused(trainer.backward(&[0.0; 5]), "has 5 values");
}
