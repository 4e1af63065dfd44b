//! Finds the data at a path, and hands it to its reader.

use super::roles::{self, Part};
use super::{Request, Want, arrays, images, table, whole};
use crate::data::Source;
use crate::formats::npy::Archive;
use crate::formats::{extension, in_file, parse_file};
use crate::{Error, Result};
use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};

#[derive(PartialEq)]
pub(super) enum Format {
    Table,
    Archive,
    Array,
    Image,
    Unknown,
}

impl Format {
    pub(super) fn of(path: &Path) -> Self {
        let name = name_of(path).to_lowercase();
        match extension(path).as_str() {
            "csv" | "tsv" => Self::Table,
            "npz" => Self::Archive,
            "npy" | "idx" => Self::Array,
            "png" | "jpg" | "jpeg" | "jfif" | "bmp" => Self::Image,
            _ if ["ubyte", "ubyte.gz", "idx.gz"].iter().any(|end| name.ends_with(end)) => {
                Self::Array
            }
            _ => Self::Unknown,
        }
    }
}

pub(super) fn read(path: &Path, request: Request) -> Result<Source> {
    in_file(path, || match Format::of(path) {
        _ if fs::metadata(path)?.is_dir() => read_folder(path, request),
        Format::Archive => {
            arrays::read_archive(Archive::new(BufReader::new(File::open(path)?))?, request)
        }
        Format::Array => {
            let labels = labels_beside(path, request)?;
            arrays::read_files(path, labels.as_deref(), request).map(whole)
        }
        Format::Image if request.want == Want::Inputs => images::read(path, request).map(whole),
        Format::Image => {
            Err(Error::invalid("give a folder with a folder of images for each class"))
        }
        Format::Table | Format::Unknown => {
            parse_file(path, |bytes| table::read(bytes, request)).map(whole)
        }
    })
}

fn labels_beside(samples: &Path, request: Request) -> Result<Option<PathBuf>> {
    match (request.want, &request.options.label) {
        (Want::Inputs, _) => return Ok(None),
        (_, Some(file)) => return Ok(Some(file.into())),
        _ => {}
    }
    let folder = samples.with_file_name(".");
    let names = array_names(&entries(&folder)?);
    let labels = roles::only(&names, |name| roles::are_partners(&name_of(samples), name))?;
    Ok(labels.map(|name| samples.with_file_name(name)))
}

fn read_folder(folder: &Path, request: Request) -> Result<Source> {
    let (folders, files): (Vec<_>, Vec<_>) =
        entries(folder)?.into_iter().partition(|entry| entry.is_dir());

    let names = array_names(&files);
    let (train, test) = roles::pairs(&names, request.options.label.as_deref())?;
    if train.or(test).is_some() {
        return request.parts(train, test, |(samples, labels), request| {
            if labels.is_none() && request.want != Want::Inputs {
                return Err(Error::Invalid(format!("found no file of labels for {samples}")));
            }
            let labels = labels.map(|labels| folder.join(labels));
            arrays::read_files(&folder.join(samples), labels.as_deref(), request)
        });
    }

    // A class may be called "train", so folders are parts only if all of them are.
    let mut names: Vec<String> = folders.iter().map(|folder| name_of(folder)).collect();
    if names.iter().any(|name| Part::named(name).is_none())
        || names.is_empty() && files.iter().any(|file| Format::of(file) == Format::Image)
    {
        return images::read(folder, request).map(whole);
    }
    if names.is_empty() {
        let is_whole =
            |file: &&PathBuf| matches!(Format::of(file), Format::Table | Format::Archive);
        names = files.iter().filter(is_whole).map(|file| name_of(file)).collect();
    }
    match roles::train_and_test(|part| roles::only(&names, |name| Part::of(name) == part))? {
        (None, None) => Err(Error::invalid("the folder holds no images, tables or named arrays")),
        (Some(only), None) => read(&folder.join(only), request),
        (train, test) => {
            request.parts(train, test, |name, request| Ok(read(&folder.join(name), request)?.train))
        }
    }
}

/// What a folder holds, in order, but for what systems hide in it.
pub(super) fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    in_file(folder, || {
        let paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
        let mut paths: Vec<PathBuf> = paths.collect::<Result<_>>()?;
        paths.retain(|path| {
            let name = name_of(path);
            !name.starts_with('.') && !["__MACOSX", "Thumbs.db", "desktop.ini"].contains(&&*name)
        });
        paths.sort();
        Ok(paths)
    })
}

/// The names of the array files, without a `.gz` that lies unpacked beside itself.
fn array_names(files: &[PathBuf]) -> Vec<String> {
    let is_copy = |file: &Path| extension(file) == "gz" && files.contains(&file.with_extension(""));
    let arrays = files.iter().filter(|file| Format::of(file) == Format::Array && !is_copy(file));
    arrays.map(|file| name_of(file)).collect()
}

pub(super) fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
