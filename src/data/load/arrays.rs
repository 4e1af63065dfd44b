//! Data sets from arrays of samples and of labels: `.npy`, `.npz` and IDX.

use super::labels::Labels;
use super::layout::arrange;
use super::names::list;
use super::{Request, Want, roles};
use crate::data::{Dataset, Samples, Schema, Source, Target, Targets};
use crate::formats::npy::{self, Archive};
use crate::formats::tensor::{Extent, Tensor};
use crate::formats::{extension, idx, in_file};
use crate::{Error, Result};
use ndarray::s;
use std::fs::File;
use std::io::{BufReader, Read, Seek};
use std::path::Path;

pub(super) fn read_files(
    samples: &Path,
    labels: Option<&Path>,
    request: Request,
) -> Result<Dataset> {
    let labels = labels.filter(|_| request.want != Want::Inputs).map(read_file).transpose()?;
    in_file(samples, || dataset(read_file(samples)?, labels, request))
}

fn read_file(path: &Path) -> Result<Tensor> {
    in_file(path, || {
        let mut input = BufReader::with_capacity(1 << 16, File::open(path)?);
        let len = input.get_ref().metadata()?.len();
        match extension(path).as_str() {
            "npy" => npy::read(&mut input, Extent::Plain(len)),
            _ => idx::read(&mut input, len),
        }
    })
}

pub(super) fn read_archive(
    mut archive: Archive<impl Read + Seek>,
    request: Request,
) -> Result<Source> {
    let names = archive.names()?;
    let (train, test) = match &names[..] {
        [only] => (Some((only.as_str(), None)), None),
        _ => roles::pairs(&names, request.options.label.as_deref())?,
    };
    let lacks_labels = |(_, labels): roles::Pair| labels.is_none() && request.want != Want::Inputs;
    if train.or(test).is_none()
        || names.len() > 1 && train.into_iter().chain(test).any(lacks_labels)
    {
        return Err(Error::Invalid(format!(
            "cannot tell the samples and labels among the arrays {}; name them x and y, or \
             x_train, y_train, x_test and y_test",
            list(&names)
        )));
    }
    request.parts(train, test, |(samples, labels), request| {
        let about = |name, error| Error::Invalid(format!("array {name:?}: {error}"));
        let mut read = |name| archive.read(name).map_err(|error| about(name, error));
        let labels = labels.filter(|_| request.want != Want::Inputs).map(&mut read).transpose()?;
        dataset(read(samples)?, labels, request).map_err(|error| about(samples, error))
    })
}

pub(super) fn dataset(
    samples: Tensor,
    labels: Option<Tensor>,
    request: Request,
) -> Result<Dataset> {
    let mut notes = Vec::new();
    let (samples, labels) = match labels {
        _ if request.want == Want::Inputs => (samples, None),
        Some(labels) => (samples, Some(labels)),
        None => {
            notes.push("the labels are the array's last column".into());
            split_last_column(samples)?
        }
    };
    let wanted = request.schema.map(|schema| &schema.shape).or(request.options.shape.as_ref());
    let wanted = wanted.map(Vec::as_slice);
    let (samples, shape) = match samples {
        Tensor::Bytes(bytes) => arrange(bytes, wanted)?,
        other => arrange(other.into_floats()?, wanted)?,
    };
    let white = samples.white();
    if let Some(schema) = request.schema {
        check_range(schema, &samples, white)?;
    }
    let place = |sample| format!("label {}", sample + 1);
    let (target, targets) = match labels {
        Some(labels) => Labels::of(labels)?.encode(request, None, &place)?,
        None => (Target::None, Targets::None),
    };
    request.finish(Schema { shape, features: Vec::new(), white, target }, samples, targets, notes)
}

fn split_last_column(rows: Tensor) -> Result<(Tensor, Option<Tensor>)> {
    if !matches!(*rows.shape(), [_, columns] if columns > 1) {
        return Err(Error::invalid(
            "found no labels for these samples; name their file, or call the two x.npy and y.npy",
        ));
    }
    let rows = rows.into_floats()?;
    let labels = rows.slice(s![.., -1]).to_owned().into_dyn();
    Ok((Tensor::Floats(rows.slice_move(s![.., ..-1]).into_dyn()), Some(Tensor::Floats(labels))))
}

/// Pixels from 0 to 1 where the model knows 0 to 255, or the reverse, would give nonsense quietly.
fn check_range(schema: &Schema, samples: &Samples, white: Option<f32>) -> Result<()> {
    let (3, Some(trained), Some(given)) = (schema.shape.len(), schema.white, white) else {
        return Ok(());
    };
    let differs = match samples {
        Samples::Bytes(_) => given > trained,
        Samples::Floats(floats) => {
            given < trained && floats.iter().any(|pixel| pixel.fract() != 0.0)
        }
    };
    match differs {
        false => Ok(()),
        true => Err(Error::Invalid(format!(
            "the pixels run from 0 to {given}, but those in training ran from 0 to {trained}"
        ))),
    }
}
