//! The training loop, the built-in models and the metrics, without files.

use convlane::data::{Dataset, Preprocessing};
use convlane::model::{Builtin, Metrics, Model};
use convlane::ndarray::{Array1, Array2, Array4, array, aview1};
use convlane::nn::{Layer, Network, Window};
use convlane::train::{
    self, Augmentation, Loss, Optimizer, Predictor, Recipe, Rule, Run, Schedule,
};
use convlane::{Activation, Engine};

/// Evenly spread in 0..1, and without a pattern that a network could learn.
pub fn scatter(index: usize) -> f32 {
    let mixed = (index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 40) as f32 / (1 << 24) as f32
}

/// Noisy 8x8 images whose class is the band of rows that is bright.
pub fn bands(count: usize, classes: usize) -> Dataset {
    let pixels = Array4::from_shape_fn((count, 1, 8, 8), |(at, _, row, column)| {
        let noise = 100.0 * scatter(at * 64 + row * 8 + column);
        noise as u8 + if row * classes / 8 == at % classes { 150 } else { 0 }
    });
    Dataset::classification(pixels, (0..count).map(|at| at % classes)).unwrap()
}

/// Points with labels that have nothing to do with them, so learning can only overfit.
pub fn nonsense() -> Dataset {
    let points = Array2::from_shape_fn((80, 12), |(at, axis)| scatter(at * 12 + axis));
    Dataset::classification(points, (0..80).map(|at| at % 2)).unwrap()
}

fn fit(kind: Builtin, data: &Dataset, recipe: Recipe) -> convlane::Result<Model> {
    train::fit(&Engine::default(), kind.network(data, 0)?, data, recipe)
}

fn score(model: &Model, data: &Dataset) -> f64 {
    model.evaluate(&Engine::default(), data).unwrap().score()
}

/// A dense layer and a sign for each pair of weights and biases.
fn signs(layers: &[(Array2<f32>, &[f32])], points: Array2<f32>) -> Vec<f32> {
    let add = |builder: convlane::nn::Builder, (weights, _): &(Array2<f32>, _)| {
        builder.dense(weights.nrows()).activation(Activation::Sign)
    };
    let mut network = layers.iter().fold(Network::builder(&[2]), add).build(0).unwrap();
    for (at, (weights, biases)) in layers.iter().enumerate() {
        network.weights_mut(&format!("{}.weight", 2 * at)).unwrap().assign(weights);
        network.weights_mut(&format!("{}.bias", 2 * at)).unwrap().assign(&aview1(biases));
    }
    let outputs = convlane::Backend::available().map(|backend| {
        let engine = Engine::default().with_backend(backend).unwrap();
        Predictor::new(&engine, &network).unwrap().predict(&points).unwrap()
    });
    let outputs: Vec<_> = outputs.collect();
    assert!(outputs.iter().all(|other| *other == outputs[0]));
    outputs[0].iter().copied().collect()
}

#[test]
fn two_and_three_layer_perceptrons_of_the_textbook() {
    let points = array![[0.9, 0.6], [0.5, 1.0], [0.9, 0.4], [0.4, 0.9], [0.1, 0.2]];
    let two = [(array![[1.0, 0.0], [0.0, 1.0]], &[-0.5, -0.5][..]), (array![[2.0, 2.0]], &[-3.0])];
    assert_eq!(signs(&two, points.clone()), [1.0, -1.0, -1.0, -1.0, -1.0]);
    let three = [
        (array![[1.0, 0.0], [0.0, 1.0], [-1.0, 0.0], [0.0, -1.0]], &[-0.5, -0.5, 0.3, 0.3][..]),
        (array![[2.0, 2.0, 0.0, 0.0], [0.0, 0.0, 2.0, 2.0]], &[-3.0, -3.0]),
        (array![[1.0, 1.0]], &[1.0]),
    ];
    assert_eq!(signs(&three, points), [1.0, -1.0, -1.0, -1.0, 1.0]);
}

/// One dense layer on raw values.
fn plain_model(data: &Dataset, weights: Array2<f32>) -> Model {
    let layer = Layer::Dense { outputs: weights.nrows(), bias: false };
    let mut network = Network::builder(data.shape()).layer(layer).build(0).unwrap();
    network.weights_mut("0.weight").unwrap().assign(&weights);
    Model::new(network, Preprocessing::identity(data.schema())).unwrap()
}

fn weights_after(model: Model, data: &Dataset, rule: Rule) -> Vec<f32> {
    let recipe = Recipe { epochs: 1, rule, ..Recipe::default() };
    let model = Run::from_model(&Engine::default(), model, data, recipe).unwrap().finish().unwrap();
    model.network().weights("0.weight").unwrap().iter().copied().collect()
}

#[test]
fn one_step_of_gradient_descent_of_the_textbook() {
    let data = Dataset::regression(array![[3.0]], array![5.0]).unwrap();
    let weights =
        weights_after(plain_model(&data, array![[2.0]]), &data, Optimizer::sgd(0.1, 0.0).into());
    assert!((weights[0] - 1.7).abs() < 1e-6, "{weights:?}");
}

#[test]
fn the_perceptron_rule_moves_weights_only_after_a_mistake() {
    let data = Dataset::classification(array![[2.0, -4.0]], [1]).unwrap();
    let after =
        |weights| weights_after(plain_model(&data, weights), &data, Rule::Perceptron { rate: 0.5 });
    assert_eq!(after(array![[1.0, 1.0]]), [2.0, -1.0]);
    assert_eq!(after(array![[3.0, 1.0]]), [3.0, 1.0]);
    assert_eq!(after(array![[3.0, 1.0], [1.0, 1.0]]), [2.0, 3.0, 2.0, -1.0]);
}

#[test]
fn the_perceptron_stops_once_it_separates_the_classes() {
    let and = Dataset::classification(array![[0., 0.], [0., 1.], [1., 0.], [1., 1.]], [0, 0, 0, 1])
        .unwrap();
    let (engine, kind) = (Engine::default(), Builtin::Perceptron);
    let mut run =
        Run::new(&engine, kind.network(&and, 0).unwrap(), &and, kind.recipe(&and)).unwrap();
    let epochs = std::iter::from_fn(|| run.next_epoch(|| ()).unwrap()).count();
    assert!(epochs < 20, "{epochs}");
    let guesses = run.checkpoint().model().classify(&engine, &and).unwrap();
    assert_eq!(guesses.iter().map(|guess| guess.class).collect::<Vec<_>>(), [0, 0, 0, 1]);
}

#[test]
fn builtin_models_have_the_parameters_that_pytorch_counts() {
    let count = |kind: Builtin, side| {
        kind.architecture(&[1, side, side], 10).unwrap().parameters().sum::<usize>()
    };
    assert_eq!(count(Builtin::Lenet5, 28), 61_706);
    assert_eq!(count(Builtin::Lenet5Classic, 32), 61_706);
    assert_eq!(count(Builtin::Mlp, 28), 784 * 25 + 25 + 25 * 10 + 10);
    assert_eq!(
        count(Builtin::VggSmall, 28),
        9 * (32 + 32 * 32 + 32 * 64 + 64 * 64) + 2 * 192 + 3137 * 128 + 1290
    );
}

#[test]
fn every_builtin_model_learns_by_its_own_recipe() {
    let (train, test) = bands(80, 4).split(0.2, 0).unwrap();
    for kind in Builtin::ALL {
        let epochs = if kind == Builtin::VggSmall { 30 } else { 150 };
        let model = fit(kind, &train, Recipe { epochs, ..kind.recipe(&train) }).unwrap();
        assert_eq!(score(&model, &test), 1.0, "{kind:?}");
    }
}

#[test]
fn linear_regression_finds_the_formula_in_its_own_units() {
    // The first two columns are strongly correlated, and the scales differ by a factor of 10^6.
    let inputs = Array2::from_shape_fn((300, 3), |(at, column)| {
        let [a, b, c] = [0, 1, 2].map(|part| f64::from(scatter(3 * at + part)));
        [2000.0 + 1000.0 * a, a + 0.3 * b, 0.001 * c][column]
    });
    let (slopes, intercept) = ([0.25, -80.0, 50_000.0], 1234.0);
    let data =
        Dataset::regression(inputs.view(), inputs.dot(&aview1(&slopes)) + intercept).unwrap();
    let kind = Builtin::Linear;
    for recipe in [kind.recipe(&data), kind.recipe_in_batches(&data, 16)] {
        let formula = &fit(kind, &data, recipe).unwrap().coefficients().unwrap()[0];
        let found = formula.slopes.iter().chain([&formula.intercept]);
        for (found, expected) in found.zip(slopes.iter().chain([&intercept])) {
            assert!((found / expected - 1.0).abs() < 1e-3, "{formula:?}");
        }
    }
}

#[test]
fn a_final_sigmoid_learns_values_as_they_are() {
    let inputs = Array1::from_shape_fn(50, |at| at as f32 / 10.0 - 2.5);
    let data = Dataset::regression(inputs.view(), inputs.mapv(|x| 1.0 / (1.0 + (-2.0 * x).exp())))
        .unwrap();
    for loss in [None, Some(Loss::BinaryCrossEntropy)] {
        let network =
            Network::builder(&[1]).dense(1).activation(Activation::Sigmoid).build(0).unwrap();
        let recipe = Recipe {
            epochs: 300,
            loss,
            rule: Optimizer::sgd(1.0, 0.9).into(),
            ..Recipe::default()
        };
        assert!(
            score(&train::fit(&Engine::default(), network, &data, recipe).unwrap(), &data) < 0.01
        );
    }
}

#[test]
fn metrics_agree_with_a_count_by_hand() {
    let scores = array![[2.0, 0.0, 0.0], [0.0, 2.0, 0.0], [0.0, 2.0, 0.0], [0.0, 2.0, 0.0]];
    let data = Dataset::classification(scores, [0, 0, 1, 2]).unwrap();
    let model = plain_model(&data, Array2::eye(3)).with_loss(Some(Loss::CrossEntropy));
    let Ok(Metrics::Classification(found)) = model.evaluate(&Engine::default(), &data) else {
        panic!()
    };
    let shares: Vec<_> =
        found.classes.iter().map(|class| (class.precision(), class.recall())).collect();
    assert_eq!(shares, [(Some(1.0), Some(0.5)), (Some(1.0 / 3.0), Some(1.0)), (None, Some(0.0))]);
    assert_eq!((found.accuracy, found.confusion(2, 1), found.confusion(1, 2)), (0.5, 1, 0));
    assert!((found.log_loss.unwrap() - ((2f64.exp() + 2.0).ln() - 1.0)).abs() < 1e-12);

    let data = Dataset::regression(array![1.0, 2.0, 6.0], array![1.0, 3.0, 2.0]).unwrap();
    let Ok(Metrics::Regression(found)) =
        plain_model(&data, array![[1.0]]).evaluate(&Engine::default(), &data)
    else {
        panic!()
    };
    assert_eq!((found.rmse, found.mae, found.r2), ((17f64 / 3.0).sqrt(), 5.0 / 3.0, Some(-7.5)));
}

#[test]
fn schedules_follow_their_formulas() {
    let recipe = |schedule| Recipe {
        epochs: 6,
        schedule,
        rule: Optimizer::sgd(2.0, 0.0).into(),
        ..Recipe::default()
    };
    let step = recipe(Schedule::Step { every: 2, factor: 0.5 });
    assert_eq!([0, 1, 2, 3, 4].map(|epoch| step.rate(epoch, 3, 4)), [2.0, 2.0, 1.0, 1.0, 0.5]);
    let cosine = recipe(Schedule::Cosine);
    assert_eq!([0, 2, 3, 4].map(|epoch| cosine.rate(epoch, 0, 4)), [2.0, 1.5, 1.0, 0.5]);
    assert!((cosine.rate(1, 2, 4) - (1.0 + 0.5f32.sqrt())).abs() < 1e-6);
}

#[test]
fn early_stopping_keeps_the_best_epoch_and_scales_by_the_rest() {
    let (engine, data) = (Engine::default(), nonsense());
    let rule = Optimizer::adam(0.03).into();
    let recipe = Recipe {
        epochs: 500,
        rule,
        validation: Some(0.25),
        patience: Some(4),
        ..Recipe::default()
    };
    let mut run =
        Run::new(&engine, Builtin::Mlp.network(&data, 0).unwrap(), &data, recipe).unwrap();
    let epochs = std::iter::from_fn(|| run.next_epoch(|| ()).unwrap());
    let losses: Vec<f64> = epochs.map(|epoch| epoch.validation.unwrap().loss).collect();
    let (best, model) = (losses.iter().copied().fold(f64::MAX, f64::min), run.finish().unwrap());
    let (rest, held_out) = data.split(0.25, 0).unwrap();
    assert_eq!(losses[losses.len() - 5], best);
    assert_eq!(model.evaluate(&engine, &held_out).unwrap().loss(), best);
    assert_eq!(*model.preprocessing(), Preprocessing::fit(&rest).unwrap());
}

#[test]
fn divergence_leaves_the_last_good_model() {
    let data = Dataset::regression(array![1.0, 2.0, 4.0], array![1.0, 3.0, 2.0]).unwrap();
    for rate in [30.0, 1e20, f32::MAX] {
        let recipe =
            Recipe { epochs: 100, rule: Optimizer::sgd(rate, 0.9).into(), ..Recipe::default() };
        let mut run =
            Run::new(&Engine::default(), Builtin::Linear.network(&data, 0).unwrap(), &data, recipe)
                .unwrap();
        let (before, error) = loop {
            let before = run.checkpoint().clone();
            match run.next_epoch(|| ()) {
                Ok(epoch) => assert!(epoch.unwrap().loss.is_finite()),
                Err(error) => break (before, error.to_string()),
            }
        };
        assert!(error.contains("no longer finite"), "{error}");
        assert_eq!(*run.checkpoint(), before);
        assert!(score(before.model(), &data).is_finite());
    }
}

#[test]
fn a_last_batch_of_one_does_not_upset_batch_norm() {
    let data = nonsense().select(0..65).unwrap();
    let network = Network::builder(&[12]).batch_norm().dense(2).build(0).unwrap();
    let (mut run, mut steps) =
        (Run::new(&Engine::default(), network, &data, Recipe::default()).unwrap(), 0);
    run.next_epoch(|| steps += 1).unwrap();
    assert_eq!(steps, 2);
}

#[test]
fn a_new_head_learns_other_classes_on_the_old_scaling() {
    let (engine, old, new) = (Engine::default(), bands(64, 4), bands(64, 2));
    let network = Network::builder(old.shape()).conv(4, Window::new(3)).relu().flatten().dense(4);
    let first = train::fit(&engine, network.build(0).unwrap(), &old, Recipe::default()).unwrap();
    let mut second = first.with_new_head(&new, 1).unwrap();
    second.set_frozen("0", true).unwrap();
    let second =
        Run::from_model(&engine, second, &new, Recipe::default()).unwrap().finish().unwrap();
    assert_eq!(score(&second, &new), 1.0);
    assert_eq!(second.preprocessing().inputs, first.preprocessing().inputs);
    assert_eq!(
        second.network().weights("0.weight").unwrap(),
        first.network().weights("0.weight").unwrap()
    );
}

#[test]
fn runs_that_cannot_work_are_refused() {
    let (classes, usual) = (nonsense(), Recipe::default());
    let values = Dataset::regression(array![1.0, 2.0], array![1.0, 3.0]).unwrap();
    let one_class = Dataset::classification(array![1.0, 2.0], [0, 0]).unwrap();
    let flips = Augmentation { shift: 0, flip: true };
    for (kind, data, recipe, words) in [
        (Builtin::Mlp, &classes, Recipe { batch_size: 0, ..usual }, "batch size"),
        (Builtin::Mlp, &classes, Recipe { patience: Some(2), ..usual }, "validation"),
        (Builtin::Mlp, &classes, Recipe { validation: Some(1.0), ..usual }, "between 0 and 1"),
        (Builtin::Mlp, &classes, Recipe { augmentation: flips, ..usual }, "flat"),
        (Builtin::Mlp, &classes, Builtin::Perceptron.recipe(&classes), "one unfrozen dense"),
        (Builtin::Perceptron, &classes, usual, "sign"),
        (Builtin::Lenet5, &classes, usual, "needs images"),
        (Builtin::Mlp, &values, Recipe { loss: Some(Loss::CrossEntropy), ..usual }, "classes"),
        (Builtin::Mlp, &one_class, usual, "one class"),
    ] {
        let error = fit(kind, data, recipe).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    let named = |names: [&str; 2]| classes.clone().with_class_names(names).unwrap();
    let model = fit(Builtin::Mlp, &named(["cat", "dog"]), usual).unwrap();
    assert!(model.evaluate(&Engine::default(), &named(["dog", "cat"])).is_err());
}
