//! Samples, filters and feature maps as PNG images inside the page.

use crate::data::{Dataset, Samples};
use crate::formats::image::{self, Image};
use crate::model::Model;
use crate::nn::Layer;
use crate::train::{Batch, Predictor};
use crate::{Engine, Error, Result};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use maud::{Html, html};
use ndarray::{ArrayView3, s};

const MOST_TILES: usize = 32;
const MOST_LAYERS: usize = 4;
/// A larger picture is thinned out to this many pixels a side.
const MOST_PIXELS: usize = 224;

/// Values `[channels, rows, columns]` or `[channels, length]`, from black for the least to white
/// for the greatest. Three channels are a colour; of any other number the first is shown.
fn picture(values: &[f32], shape: &[usize], description: &str) -> Result<Html> {
    let (channels, width) = (shape[0], shape[shape.len() - 1]);
    let height = values.len() / channels / width;
    let all = ArrayView3::from_shape((channels, height, width), values).map_err(Error::invalid)?;
    let step = height.max(width).div_ceil(MOST_PIXELS);
    let shown = all.slice(s![..if channels == 3 { 3 } else { 1 }, ..;step, ..;step]);
    let (low, high) =
        shown.fold((f32::MAX, f32::MIN), |(low, high), &value| (low.min(value), high.max(value)));
    let planes = shown.mapv(|value| (value - low) / (high - low).max(f32::MIN_POSITIVE));
    let png = image::encode_png(&Image::new(planes))?;
    Ok(
        html! { img alt=(description) title=(description) src={ "data:image/png;base64," (BASE64_STANDARD.encode(png)) }; },
    )
}

/// The sample in a row of the store.
pub(super) fn sample(data: &Dataset, row: usize) -> Result<Html> {
    let range = row * data.sample_len()..(row + 1) * data.sample_len();
    let values: Vec<f32> = match data.samples() {
        Samples::Bytes(bytes) => bytes[range].iter().map(|&byte| byte.into()).collect(),
        Samples::Floats(floats) => floats[range].into(),
    };
    picture(&values, data.shape(), &format!("sample {}", row + 1))
}

/// Pictures of shape `each` that lie one after another.
fn tiles(values: &[f32], each: &[usize], what: &str) -> Result<Html> {
    let all = values.chunks(each.iter().product());
    Ok(html! {
        div .tiles {
            @for (at, values) in all.clone().take(MOST_TILES).enumerate() { (picture(values, each, &format!("{what} {at}"))?) }
        }
        @if all.len() > MOST_TILES { p { "The first " (MOST_TILES) " of " (all.len()) "." } }
    })
}

/// The first weights, if they look at an image or a signal: kernels, or a dense layer's rows.
pub(super) fn filters(model: &Model) -> Result<Html> {
    let (network, input) = (model.network(), &model.schema().shape);
    let Some((tensor, values)) = network.tensors().find(|(tensor, _)| tensor.shape.len() > 1)
    else {
        return Ok(html! {});
    };
    let each = match &tensor.shape[1..] {
        &[len] if input.len() == 3 && len == model.schema().sample_len() => input,
        [_] => return Ok(html! {}),
        kernel => kernel,
    };
    Ok(html! { h2 { "First-layer filters" } (tiles(values, each, "filter")?) })
}

/// What the first convolutions make of the first sample.
pub(super) fn feature_maps(engine: &Engine, model: &Model, data: &Dataset) -> Result<Html> {
    let (network, first) = (model.network(), &data.indices()[..1]);
    let nodes = network.architecture().nodes().iter().zip(network.architecture().shapes());
    let convolutions: Vec<_> =
        nodes.filter(|(node, _)| matches!(node.layer, Layer::Conv(_))).take(MOST_LAYERS).collect();
    if convolutions.is_empty() {
        return Ok(html! {});
    }
    let batch = Batch::of(data, model.preprocessing()).rows(first);
    Ok(html! {
        h2 { "Feature maps" }
        p { "The input" }
        (sample(data, first[0])?)
        @for (node, shape) in convolutions {
            @let maps = Predictor::up_to(engine, network, &node.name)?.run(&batch)?;
            p { "The output of " (node) }
            (tiles(maps.as_slice().unwrap_or_default(), &[&[1], &shape[1..]].concat(), "channel")?)
        }
    })
}
