//! The sample of Fashion-MNIST that the binary embeds, so that training needs no download.

use super::{Dataset, Source};
use crate::Result;
use crate::formats::idx;

const CLASSES: [&str; 10] = [
    "T-shirt/top",
    "Trouser",
    "Pullover",
    "Dress",
    "Coat",
    "Sandal",
    "Shirt",
    "Sneaker",
    "Bag",
    "Ankle boot",
];

/// 3,400 training and 1,000 test images of clothes, `[1, 28, 28]`, evenly from ten classes.
///
/// They come from Fashion-MNIST by Han Xiao, Kashif Rasul and Roland Vollgraf, copyright 2017
/// Zalando SE, under the MIT licence.
pub fn fashion_sample() -> Result<Source> {
    macro_rules! asset {
        ($name:literal) => {
            include_bytes!(concat!("../../assets/fashion-mnist/", $name, "-ubyte.gz"))
        };
    }
    Ok(Source {
        train: part(asset!("train-images-idx3"), asset!("train-labels-idx1"))?,
        test: Some(part(asset!("t10k-images-idx3"), asset!("t10k-labels-idx1"))?),
    })
}

fn part(images: &[u8], labels: &[u8]) -> Result<Dataset> {
    super::load::from_arrays(idx::parse(images)?, idx::parse(labels)?)?.with_class_names(CLASSES)
}
