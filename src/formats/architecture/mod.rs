//! Architectures in TOML. A model file holds the same description as JSON.
//!
//! ```
//! let text = r#"
//!     layers = [
//!         { type = "conv", channels = 8, kernel = 3, padding = "same" },
//!         { type = "relu" },
//!         { type = "global_avg_pool" },
//!         { type = "dense" },
//!     ]
//! "#;
//! let blueprint = convlane::formats::architecture::parse(text.as_bytes())?;
//! assert_eq!(blueprint.architecture(&[1, 28, 28], 10)?.output_shape(), [10]);
//! # Ok::<(), convlane::Error>(())
//! ```
//!
//! The types here are the file format, and so do not follow changes to those of [`crate::nn`].

mod kind;

use super::parse_file;
use crate::nn::{Architecture, Node};
use crate::{Error, Result};
use kind::Kind;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::path::Path;

/// The most bytes in a TOML file.
const MAX_LEN: usize = 1 << 20;

/// Layers whose input shape and number of outputs may be left to the data.
#[derive(Clone, Debug, Serialize)]
pub struct Blueprint {
    input: Option<Vec<usize>>,
    layers: Vec<Entry>,
}

/// Reads a TOML file.
pub fn read(path: impl AsRef<Path>) -> Result<Blueprint> {
    parse_file(path.as_ref(), parse)
}

/// Parses the bytes of a TOML file.
pub fn parse(bytes: &[u8]) -> Result<Blueprint> {
    if bytes.len() > MAX_LEN {
        return Err(Error::Limit(format!("an architecture has at most {MAX_LEN} bytes")));
    }
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    toml::from_str::<Document>(&text).map_err(Error::invalid)?.into_blueprint()
}

impl Blueprint {
    /// The shape of a sample, if the file gives it.
    pub fn input(&self) -> Option<&[usize]> {
        self.input.as_deref()
    }

    /// Infers the shapes for samples of shape `input`. The last dense or convolution layer gets
    /// `outputs` units, unless the file gives its size.
    pub fn architecture(&self, input: &[usize], outputs: usize) -> Result<Architecture> {
        if let Some(stated) = self.input().filter(|&stated| stated != input) {
            return Err(Error::Shape(format!(
                "the input is {stated:?}, but the samples are {input:?}"
            )));
        }
        let has_size = |entry: &Entry| matches!(entry.kind, Kind::Dense { .. } | Kind::Conv { .. });
        let head = self.layers.iter().rposition(has_size);
        let node = |(at, Entry { place, kind }): (usize, &Entry)| {
            let layer = kind.layer((head == Some(at)).then_some(outputs));
            let Place { name, inputs, frozen } = place.clone();
            Ok(Node {
                layer: layer.map_err(|cause| in_layer(at, &name, cause))?,
                name,
                inputs,
                frozen,
            })
        };
        Architecture::new(
            input,
            self.layers.iter().enumerate().map(node).collect::<Result<Vec<_>>>()?,
        )
    }

    pub(super) fn of(architecture: &Architecture) -> Result<Self> {
        let entry = |node: &Node| {
            let Node { name, layer, inputs, frozen } = node.clone();
            Ok(Entry { place: Place { name, inputs, frozen }, kind: Kind::of(layer)? })
        };
        let layers = architecture.nodes().iter().map(entry).collect::<Result<_>>()?;
        Ok(Self { input: Some(architecture.input_shape().into()), layers })
    }

    pub(super) fn from_json(text: &str) -> Result<Self> {
        serde_json::from_str::<Document>(text).map_err(Error::invalid)?.into_blueprint()
    }
}

fn in_layer(position: usize, name: &str, cause: impl std::fmt::Display) -> Error {
    let name = if name.is_empty() { position.to_string() } else { name.into() };
    Error::Invalid(format!("layer {name:?}: {cause}"))
}

/// Its layers are read one by one, so that an error can name the layer.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    input: Option<Vec<usize>>,
    #[serde(alias = "layer")]
    layers: Vec<Map<String, Value>>,
}

impl Document {
    fn into_blueprint(self) -> Result<Blueprint> {
        let entry = |(at, mut fields): (usize, Map<String, Value>)| {
            let common =
                ["name", "inputs", "frozen"].iter().filter_map(|&key| fields.remove_entry(key));
            let place = Place::deserialize(Value::Object(common.collect()));
            let place = place.map_err(|cause| in_layer(at, "", cause))?;
            let kind = Kind::deserialize(Value::Object(fields));
            Ok(Entry { kind: kind.map_err(|cause| in_layer(at, &place.name, cause))?, place })
        };
        let layers = self.layers.into_iter().enumerate().map(entry).collect::<Result<_>>()?;
        Ok(Blueprint { input: self.input, layers })
    }
}

#[derive(Clone, Debug, Serialize)]
struct Entry {
    #[serde(flatten)]
    place: Place,
    #[serde(flatten)]
    kind: Kind,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Place {
    name: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    inputs: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    frozen: bool,
}
