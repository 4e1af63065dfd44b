//! `convlane export`: a model as a crate for firmware.

use super::Options;
use super::models::{self, Choice};
use convlane::data::{Preprocessing, Schema, Target::Classes};
use convlane::export::{Core, Firmware, Language, Settings, Source, Target, Training};
use convlane::model::Model;
use convlane::nn::Network;
use convlane::{Error, Result};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

/// Write a model as a `no_std` crate, for Rust or C firmware or for WebAssembly
#[derive(clap::Args)]
pub struct Args {
    /// A saved or TFLite model; or, untrained, a TOML architecture or a built-in model's name
    model: PathBuf,
    /// Who calls the crate
    #[arg(long, value_enum)]
    to: To,
    /// The crate's folder, which also names it
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,
    /// The folder of convlane-kernels, or a git URL [default: the source of this program]
    #[arg(long, value_name = "PATH|URL")]
    core: Option<String>,
    #[command(flatten)]
    chip: ChipArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum To {
    /// A crate to depend on
    Rust,
    /// A header and a static library, or a WebAssembly module
    C,
}

/// What a model is planned for.
#[derive(clap::Args)]
#[command(next_help_heading = "Firmware")]
pub(super) struct ChipArgs {
    /// Rust's name for the chip, such as thumbv7em-none-eabihf [default: this machine]
    #[arg(long, value_name = "TRIPLE")]
    target: Option<Target>,
    /// The most bytes for the arena, and for the trainer, such as 4096 or 64K
    #[arg(long, value_name = "BYTES", value_parser = bytes)]
    max_ram: Option<usize>,
    /// The most bytes for the weights
    #[arg(long, value_name = "BYTES", value_parser = bytes)]
    max_flash: Option<usize>,
    /// Include a training step
    #[arg(long)]
    train: bool,
    /// The most samples in a step
    #[arg(long, value_name = "N", default_value_t = 16, requires = "train")]
    batch_size: usize,
    /// Layers that stay as they are, in flash
    #[arg(long, value_name = "LAYER", value_delimiter = ',', requires = "train")]
    freeze: Vec<String>,
    /// Decides dropout
    #[arg(long, value_name = "N", default_value_t = 0, requires = "train")]
    seed: u64,
}

fn bytes(text: &str) -> Result<usize> {
    let size = parse_size::Config::new().with_binary().parse_size(text).map_err(Error::invalid)?;
    Ok(size.try_into().unwrap_or(usize::MAX))
}

impl ChipArgs {
    pub fn is_given(&self) -> bool {
        self.target.is_some() || self.train || self.max_ram.or(self.max_flash).is_some()
    }

    /// The model planned for the chip, with its sizes as JSON and as text.
    pub fn plan(&self, name: &Path, options: &Options) -> Result<(Firmware, Value, String)> {
        let mut target = self.target.clone().unwrap_or_default();
        if let Some(backend) = options.backend {
            target = target.with_backend(backend)?;
        }
        let Self { max_ram, max_flash, batch_size, seed, .. } = *self;
        let training = self.train.then_some(Training { batch_size, seed });
        let settings = Settings { target, max_ram, max_flash, training };
        let firmware = self.firmware(name, &settings).map_err(|cause| cause.in_file(name))?;
        let (target, backend) = (&settings.target, settings.target.backend());
        let (weight_bytes, arena_bytes) = (firmware.weight_bytes(), firmware.arena_bytes());
        let mut json = json!({
            "target": target.to_string(), "backend": backend.name(),
            "weight_bytes": weight_bytes, "arena_bytes": arena_bytes,
        });
        let mut text = format!(
            "weights: {weight_bytes} bytes\narena: {arena_bytes} bytes on {target} ({backend})"
        );
        if let Some([ram, flash]) = firmware.trainer_bytes() {
            (json["trainer_bytes"], json["trainer_weight_bytes"]) = (ram.into(), flash.into());
            text += &format!("\ntrainer: {ram} bytes, and {flash} more of weights");
        }
        Ok((firmware, json, text))
    }

    fn firmware(&self, name: &Path, settings: &Settings) -> Result<Firmware> {
        let mut model = match models::quantized(name)? {
            Some(models::Quantized::Tflite(graph)) => {
                return Firmware::new(Source::Graph(&graph), settings);
            }
            Some(models::Quantized::Saved(model)) => {
                return Firmware::new(Source::Quantized(&model), settings);
            }
            None => match Choice::network(name)? {
                (_, Some(model)) => *model,
                (network, None) => untrained_classifier(network)?,
            },
        };
        self.freeze.iter().try_for_each(|layer| model.set_frozen(layer, true))?;
        Firmware::new(Source::Float(&model), settings)
    }
}

/// A network with no data behind it: inputs go in as they are, and classes are numbered.
fn untrained_classifier(network: Network) -> Result<Model> {
    let architecture = network.architecture();
    let classes = architecture.output_shape().iter().product::<usize>().max(2);
    let target =
        Classes { column: None, names: (0..classes).map(|class| class.to_string()).collect() };
    let schema = Schema {
        shape: architecture.input_shape().into(),
        features: Vec::new(),
        white: None,
        target,
    };
    Model::new(network, Preprocessing::identity(&schema))
}

impl Args {
    pub(super) fn run(self, options: &Options) -> Result<()> {
        let (firmware, mut json, mut text) = self.chip.plan(&self.model, options)?;
        let core = match self.core {
            Some(url) if url.contains("://") => Core::Git(url),
            path => path.map_or_else(Core::default, |path| Core::Path(path.into())),
        };
        let language = match self.to {
            To::Rust => Language::Rust,
            To::C => Language::C,
        };
        if let Some(library) = firmware.write(&self.output, language, &core)? {
            let (folder, library) = (self.output.display(), library.display());
            json["library"] = library.to_string().into();
            text += &format!("\n`cargo build --release` in {folder} builds {library}");
        }
        options.print(json, text)
    }
}
