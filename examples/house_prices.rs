//! Linear regression by gradient descent, with coefficients in the data's own units.
//!
//! The houses are made up: each price is a known formula plus noise, so the fit can be compared
//! with the truth.

use convlane::data::Dataset;
use convlane::model::Builtin;
use convlane::ndarray::{Array1, Array2, array};
use convlane::{Engine, Result, train};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

/// Each feature's name, its least and greatest value, and what one more of it adds to the price.
const FEATURES: [(&str, [u16; 2], f64); 3] = [
    ("square metre", [40, 250], 2_400.0),
    ("bedroom", [1, 6], 9_000.0),
    ("year of age", [0, 80], -650.0),
];
const BASE_PRICE: f64 = 50_000.0;

fn main() -> Result<()> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let houses = Array2::from_shape_fn((500, FEATURES.len()), |(_, feature)| {
        let [least, greatest] = FEATURES[feature].1;
        f64::from(random.random_range(least..=greatest))
    });
    let worth = houses.dot(&Array1::from_iter(FEATURES.map(|(.., slope)| slope))) + BASE_PRICE;
    let prices = worth.mapv(|price| price + random.random_range(-20_000.0..20_000.0));
    let (train, test) = Dataset::regression(houses, prices)?.split(0.2, 0)?;

    let (engine, kind) = (Engine::default(), Builtin::Linear);
    let model = train::fit(&engine, kind.network(&train, 0)?, &train, kind.recipe(&train))?;

    for formula in model.coefficients().unwrap_or_default() {
        println!("base price: {:.0} (truly {BASE_PRICE})", formula.intercept);
        for ((name, _, truth), slope) in FEATURES.iter().zip(&formula.slopes) {
            println!("each {name}: {slope:+.0} (truly {truth:+})");
        }
    }
    println!("RMSE on other houses: {:.0}", model.evaluate(&engine, &test)?.score());
    let price = model.outputs(&engine, &Dataset::unlabelled(array![[120.0, 3.0, 15.0]])?)?;
    println!("120 square metres, 3 bedrooms, 15 years old: {:.0}", price[[0, 0]]);
    Ok(())
}
