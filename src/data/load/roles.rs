//! What the name of a file or an array says about it: `t10k-labels-idx1-ubyte`, `x_train`, `testY`.

use super::names::list;
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    Train,
    Validation,
    Test,
}

impl Part {
    pub(super) fn named(word: &str) -> Option<Self> {
        match word.to_lowercase().as_str() {
            "train" | "training" => Some(Self::Train),
            "val" | "valid" | "validation" => Some(Self::Validation),
            "test" | "testing" | "t10k" => Some(Self::Test),
            _ => None,
        }
    }

    pub(super) fn of(name: &str) -> Option<Self> {
        words(name).iter().find_map(|word| Self::named(word))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Samples,
    Labels,
}

impl Role {
    fn of(name: &str) -> Option<Self> {
        let words = words(name);
        let has = |marks: &[&str]| words.iter().any(|word| marks.contains(&word.as_str()));
        if has(&["y", "label", "labels", "target", "targets"]) || name == "arr_1" {
            return Some(Self::Labels);
        }
        let marks = ["x", "image", "images", "imgs", "data", "features", "inputs", "samples"];
        (has(&marks) || name == "arr_0").then_some(Self::Samples)
    }
}

/// Runs of letters and digits, in lower case. A capital after a small letter starts a new one.
fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut last) = (String::new(), ' ');
    for letter in name.chars() {
        if letter.is_uppercase() && last.is_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if letter.is_alphanumeric() { letter } else { ' ' });
        last = letter;
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

/// The one name that `picks` accepts, if there is any.
pub(super) fn only(names: &[String], picks: impl Fn(&str) -> bool) -> Result<Option<&str>> {
    match &names.iter().filter(|name| picks(name)).collect::<Vec<_>>()[..] {
        [] => Ok(None),
        [name] => Ok(Some(name)),
        rivals => Err(Error::Invalid(format!("cannot tell which to use of {}", list(rivals)))),
    }
}

/// The training and test parts, from `find`. With no test part, a validation part stands in.
pub(super) fn train_and_test<T>(
    find: impl Fn(Option<Part>) -> Result<Option<T>>,
) -> Result<(Option<T>, Option<T>)> {
    let either = |first, second| find(first)?.map_or_else(|| find(second), |part| Ok(Some(part)));
    Ok((either(Some(Part::Train), None)?, either(Some(Part::Test), Some(Part::Validation))?))
}

/// The names of an array of samples and of its labels.
pub(super) type Pair<'a> = (&'a str, Option<&'a str>);

/// The training and test arrays among `names`. `label` picks among several arrays of labels.
pub(super) fn pairs<'a>(
    names: &'a [String],
    label: Option<&str>,
) -> Result<(Option<Pair<'a>>, Option<Pair<'a>>)> {
    let is_labels = |name: &str| match label {
        Some(label) => subject(name) == subject(label),
        // Such as scikit-learn's `target_names`.
        None => Role::of(name) == Some(Role::Labels) && !words(name).contains(&"names".into()),
    };
    let is_samples = |name: &str| Role::of(name) == Some(Role::Samples) && !is_labels(name);
    train_and_test(|part| {
        let samples = only(names, |name| Part::of(name) == part && is_samples(name))?;
        let labels = || only(names, |name| Part::of(name) == part && is_labels(name));
        samples.map(|samples| Ok((samples, labels()?))).transpose()
    })
}

/// The words of a name but for its part.
fn subject(name: &str) -> Vec<String> {
    words(name).into_iter().filter(|word| Part::named(word).is_none()).collect()
}

/// Whether `labels` is named as the labels of `samples`, as `y_train.npy` is of `x_train.npy`.
pub(super) fn are_partners(samples: &str, labels: &str) -> bool {
    let rest = |name| {
        let is_kept = |word: &String| Role::of(word).is_none() && !word.starts_with("idx");
        words(name).into_iter().filter(is_kept).filter(|word| word != "gz").collect::<Vec<_>>()
    };
    Role::of(labels) == Some(Role::Labels) && samples != labels && rest(samples) == rest(labels)
}
