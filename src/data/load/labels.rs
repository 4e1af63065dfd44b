//! Turns labels, as files hold them, into classes or values.

use super::names::{Vocabulary, list};
use super::{Request, Task};
use crate::data::samples::{check_finite, row_major};
use crate::data::schema::MAX_CLASSES;
use crate::data::{Target, Targets, collect};
use crate::formats::tensor::Tensor;
use crate::{Error, Result};
use std::collections::HashMap;

/// Whole numbers that do not count from 0 or 1 are classes only if there are this few.
const FEW_CLASSES: usize = 20;
/// From here on, neighbouring whole numbers share an `f32`.
const INEXACT: f32 = 16_777_216.0;

pub(super) enum Labels {
    /// `width` for each sample.
    Numbers { values: Vec<f32>, width: usize },
    /// Each code is an index into `names`.
    Named { codes: Vec<u32>, names: Vec<String> },
}

impl Labels {
    pub(super) fn of(tensor: Tensor) -> Result<Self> {
        let width = tensor.shape().iter().skip(1).product();
        match tensor {
            Tensor::Text(codes, names) => Ok(Self::Named { codes: row_major(codes)?, names }),
            _ if width == 0 => Err(Error::invalid("the labels are empty")),
            numbers => {
                let values = row_major(numbers.into_floats()?)?;
                check_finite(&values, width, "labels")?;
                Ok(Self::Numbers { values, width })
            }
        }
    }

    /// `place` says where the label of a sample stands in the file.
    pub(super) fn encode(
        self,
        request: Request,
        column: Option<String>,
        place: &dyn Fn(usize) -> String,
    ) -> Result<(Target, Targets)> {
        let task = match request.target() {
            Some(Target::Classes { .. }) => Some(Task::Classification),
            Some(Target::Values { .. }) => Some(Task::Regression),
            Some(Target::None) => {
                return Err(Error::invalid("the model does not say what it predicts"));
            }
            None => request.options.task,
        };
        let (codes, names) = match (self, task) {
            (Self::Named { codes, names }, Some(Task::Regression)) if !codes.is_empty() => {
                let (place, name) = (place(0), list([&names[codes[0] as usize]]));
                return Err(Error::Invalid(format!("{place}: the target {name} is not a number")));
            }
            (Self::Named { codes, names }, _) => (codes, names),
            (Self::Numbers { values, width }, Some(Task::Classification)) => {
                classes(&values, width)?
            }
            (Self::Numbers { values, width }, None)
                if let Ok((codes, names)) = classes(&values, width)
                    && (width > 1 || look_like_classes(&names, codes.len())) =>
            {
                (codes, names)
            }
            (Self::Numbers { values, width }, _) => {
                let count = request.schema.map_or(width, |schema| schema.outputs());
                if count != width {
                    return Err(Error::Shape(format!(
                        "the model predicts {count} values, but each sample has {width}"
                    )));
                }
                return Ok((Target::Values { column, count }, Targets::Values(values)));
            }
        };
        let known = request.schema.and_then(|schema| schema.classes());
        let names_in_order = known.map_or_else(|| sorted(&names), <[_]>::to_vec);
        if let (None, [only]) = (known, &names_in_order[..]) {
            return Err(Error::Invalid(format!(
                "every sample has the same class, {}",
                list([only])
            )));
        }
        let codes = recode(codes, &names, &names_in_order, place)?;
        Ok((Target::Classes { column, names: names_in_order }, Targets::Classes(codes)))
    }
}

fn sorted(names: &[String]) -> Vec<String> {
    let mut distinct = Vocabulary::default();
    names.iter().for_each(|name| _ = distinct.add(name));
    distinct.sorted().0
}

/// Changes indices into `names` to indices into `classes`.
fn recode(
    mut codes: Vec<u32>,
    names: &[String],
    classes: &[String],
    place: &dyn Fn(usize) -> String,
) -> Result<Vec<u32>> {
    let vocabulary = Vocabulary::of(classes);
    // Classes that all have words for names can also be given by their numbers from 0.
    let are_words = classes.iter().all(|class| class.parse::<f64>().is_err());
    let counted = |name: &str| name.parse().ok().filter(|&at: &u32| (at as usize) < classes.len());
    let find = |name: &String| vocabulary.find(name).or(counted(name).filter(|_| are_words));
    let found: Vec<Option<u32>> = names.iter().map(find).collect();
    for (sample, code) in codes.iter_mut().enumerate() {
        let name = &names[*code as usize];
        if name.trim().is_empty() {
            return Err(Error::Invalid(format!("{}: the label is empty", place(sample))));
        }
        *code = found[*code as usize].ok_or_else(|| {
            let (place, name, classes) = (place(sample), list([name]), list(classes));
            Error::Invalid(format!("{place}: {name} is not among the training classes, {classes}"))
        })?;
    }
    Ok(codes)
}

/// Codes and names for a column of whole numbers, or for one-hot rows.
fn classes(values: &[f32], width: usize) -> Result<(Vec<u32>, Vec<String>)> {
    let mut codes = collect(std::iter::repeat_n(0, values.len() / width))?;
    let (mut names, mut seen) = (Vec::new(), HashMap::new());
    for (code, row) in codes.iter_mut().zip(values.chunks_exact(width)) {
        let mut hot = row.iter().enumerate().filter(|&(_, &value)| value != 0.0);
        let class = match (row, hot.next(), hot.next()) {
            (&[value], ..) if value.fract() == 0.0 && value.abs() < INEXACT => value as i64,
            (&[value], ..) => {
                return Err(Error::Invalid(format!(
                    "the label {value} is a quantity, not a class; use regression, or in a table \
                     name the column as categorical"
                )));
            }
            (_, Some((at, 1.0)), None) => at as i64,
            _ => return Err(Error::invalid("each row of labels needs one 1 among zeros")),
        };
        *code = *seen.entry(class).or_insert_with(|| {
            names.push(class.to_string());
            names.len() as u32 - 1
        });
        if names.len() > MAX_CLASSES {
            return Err(Error::Limit(format!("there are more than {MAX_CLASSES} classes")));
        }
    }
    Ok((codes, names))
}

/// Whether whole numbers repeat, and are few or count up from 0 or 1.
fn look_like_classes(names: &[String], samples: usize) -> bool {
    let count = names.len();
    let is_counted = |name: &String| name.parse().is_ok_and(|class: usize| class <= count);
    count == 2 && samples > 2
        || names.iter().all(is_counted) && samples >= 2 * count
        || count <= FEW_CLASSES && samples >= 5 * count
}
