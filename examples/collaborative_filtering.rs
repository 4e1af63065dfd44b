//! Collaborative filtering: ratings as a product of tastes and traits, most of them missing.
//!
//! ```text
//! E = known .* (U V' - R)        U -= rate * (E V + penalty * U)        V -= rate * (E' U + penalty * V)
//! ```
//!
//! The ratings are made up from three hidden traits, so the missing ones can be checked.

use convlane::linalg::matmul;
use convlane::ndarray::Array2;
use convlane::{Engine, Result};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

const USERS: usize = 200;
const FILMS: usize = 120;
const TRAITS: usize = 3;
const RATE: f32 = 0.01;
const PENALTY: f32 = 0.1;

fn main() -> Result<()> {
    let (engine, mut random) = (Engine::default(), Xoshiro256PlusPlus::seed_from_u64(1));
    let mut uniform = |rows, columns, size: f32| {
        Array2::from_shape_simple_fn((rows, columns), || random.random_range(-size..size))
    };
    let liking =
        matmul(&engine, uniform(USERS, TRAITS, 1.2).view(), uniform(TRAITS, FILMS, 1.2).view())?;
    let stars = liking.mapv(|liking| (3.0 + liking).round().clamp(1.0, 5.0));
    // 1 for the fifth of the ratings that were given, and 0 for the missing ones.
    let known = uniform(USERS, FILMS, 1.0).mapv(|draw| f32::from(draw > 0.6));
    let missing = 1.0 - &known;
    let mean = (&stars * &known).sum() / known.sum();
    let centred = &stars - mean;
    let rmse = |errors: &Array2<f32>, mask: &Array2<f32>| {
        ((errors * errors * mask).sum() / mask.sum()).sqrt()
    };
    println!(
        "guessing the mean: RMSE {:.3} stars on the missing ratings",
        rmse(&centred, &missing)
    );

    let (mut tastes, mut traits) = (uniform(USERS, TRAITS, 0.1), uniform(FILMS, TRAITS, 0.1));
    for step in 1..=300 {
        let errors = matmul(&engine, tastes.view(), traits.t())? - &centred;
        if step % 50 == 0 {
            let (known, missing) = (rmse(&errors, &known), rmse(&errors, &missing));
            println!("step {step:3}: RMSE {known:.3} on the known, {missing:.3} on the missing");
        }
        let errors = errors * &known;
        let towards_tastes = matmul(&engine, errors.view(), traits.view())? + PENALTY * &tastes;
        let towards_traits = matmul(&engine, errors.t(), tastes.view())? + PENALTY * &traits;
        tastes.scaled_add(-RATE, &towards_tastes);
        traits.scaled_add(-RATE, &towards_traits);
    }

    let guesses = traits.dot(&tastes.row(0)) + mean;
    let mut unseen: Vec<usize> = (0..FILMS).filter(|&film| known[[0, film]] == 0.0).collect();
    unseen.sort_by(|&a, &b| guesses[b].total_cmp(&guesses[a]));
    for &film in unseen.iter().take(3) {
        println!(
            "for user 0, film {film}: {:.1} stars (truly {})",
            guesses[film],
            stars[[0, film]]
        );
    }
    Ok(())
}
