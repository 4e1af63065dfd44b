//! Puts a crate's files together, and writes them.

use super::calls::{self, block};
use super::{Firmware, Language, c};
use crate::formats::replace;
use crate::{Backend, Error, Result};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

/// The first line of a manifest, by which an earlier export is known.
const MARK: &str = "# Written by `convlane export`.\n";

/// Where a crate finds `convlane-kernels`. It asks for exactly this release's version.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Core {
    /// The core's folder, which is `kernels` in a checkout.
    Path(PathBuf),
    /// The URL of a repository that holds it.
    Git(String),
}

impl Default for Core {
    /// The source that this program was built from.
    fn default() -> Self {
        Self::Path(convlane_kernels::firmware::SOURCE_FOLDER.into())
    }
}

impl Core {
    fn dependency(&self) -> Result<toml::Value> {
        let (key, place) = match self {
            Self::Git(url) => ("git", url.clone()),
            Self::Path(path) if path.join("src/firmware.rs").is_file() => {
                let path = std::path::absolute(path)?.into_os_string().into_string();
                ("path", path.map_err(|_| Error::invalid("the core's path is not UTF-8"))?)
            }
            Self::Path(path) => {
                let cause =
                    "convlane-kernels is not here; give its folder or a git URL as the core";
                return Err(Error::invalid(cause).in_file(path));
            }
        };
        let version = concat!("=", env!("CARGO_PKG_VERSION")).into();
        let entries = [("version", version), (key, place)];
        Ok(toml::Table::from_iter(entries.map(|(key, value)| (key.into(), value.into()))).into())
    }
}

/// The folder's name, as Rust and C can spell it.
fn crate_name(folder: &Path) -> Result<String> {
    let folder = folder.canonicalize().or_else(|_| std::path::absolute(folder))?;
    let name = folder.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let name = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    let is_taken = ["alloc", "core", "std", "test", "convlane_kernels"].contains(&&*name);
    match name.starts_with(|first: char| first.is_ascii_alphabetic()) && !is_taken {
        true => Ok(name),
        false => Err(Error::Invalid(format!(
            "the crate takes its folder's name, and {name:?} does not start with a letter or is taken"
        ))),
    }
}

pub(super) fn write(
    firmware: &Firmware,
    folder: &Path,
    language: Language,
    core: &Core,
) -> Result<Option<PathBuf>> {
    let (name, target) = (crate_name(folder)?, &firmware.target);
    let is_earlier_export =
        fs::read(folder.join("Cargo.toml")).is_ok_and(|file| file.starts_with(MARK.as_bytes()));
    if !is_earlier_export && folder.exists() && fs::read_dir(folder)?.next().is_some() {
        return Err(Error::invalid("the folder is neither empty nor an earlier export"));
    }
    let mut manifest = format!(
        "{MARK}[package]\nname = \"{name}\"\nversion = \"0.1.0\"\nedition = \"2024\"\nrust-version = \"{}\"\npublish = false\n\n\
         [dependencies]\nconvlane-kernels = {}\n",
        env!("CARGO_PKG_RUST_VERSION"),
        core.dependency()?
    );
    // A file of weights is named by its contents, so the source never reads another export's.
    let mut weights = Vec::new();
    let mut flash = |name: &str, bytes| {
        let file = format!("weights-{:08x}.bin", crc32fast::hash(bytes));
        let text =
            format!("static {name}: Flash<{}> = Flash(*include_bytes!({file:?}));\n", bytes.len());
        weights.push((file, bytes));
        text
    };
    let options = if target.backend() == Backend::Scalar { "device" } else { "conv" };
    let layers = format!(
        "use super::*;\nuse {{{options}::Options, int8::Output}};\n\n{}\npub {}",
        flash("WEIGHTS", &firmware.memory.flash),
        calls::function(&firmware.graph, &firmware.memory)
    );
    let mut source = include_str!("templates/head.rs.txt").to_owned() + &firmware.constants()?;
    source += include_str!("templates/predict.rs.txt");
    source += &block("#[allow(dead_code)]\nmod layers", &layers);
    if let Some(trainer) = &firmware.trainer {
        let imports = "use super::*;\nuse kernels::layers::{norm::Channel, *};\n";
        let body = format!("{imports}\n{}{}", flash("START", &trainer.flash), trainer.source);
        source += &block(
            "\npub use kernels::optim::Sgd;\npub use training::*;\n\n#[allow(dead_code)]\nmod training",
            &body,
        );
    }
    let mut others = Vec::new();
    if language == Language::C {
        manifest += &c::manifest(target);
        source += &c::source(firmware, &name);
        others = vec![
            (format!("{name}.h"), c::header(firmware, &name)),
            (".cargo/config.toml".into(), c::config(target)),
        ];
    }

    let put = |name: &str, bytes: &[u8]| {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        replace(path, |out| Ok(out.write_all(bytes)?))
    };
    put("Cargo.toml", manifest.as_bytes())?;
    weights.iter().try_for_each(|(file, bytes)| put(&format!("src/{file}"), bytes))?;
    put("src/lib.rs", source.as_bytes())?;
    others.iter().try_for_each(|(file, text)| put(file, text.as_bytes()))?;
    for entry in fs::read_dir(folder.join("src"))? {
        let file = entry?.file_name().to_string_lossy().into_owned();
        let hash = file.strip_prefix("weights-").and_then(|rest| rest.strip_suffix(".bin"));
        let is_ours =
            hash.is_some_and(|hash| hash.len() == 8 && u32::from_str_radix(hash, 16).is_ok());
        if is_ours && weights.iter().all(|(kept, _)| *kept != file) {
            fs::remove_file(folder.join("src").join(file))?;
        }
    }
    Ok((language == Language::C).then(|| folder.join(c::library(target, &name))))
}
