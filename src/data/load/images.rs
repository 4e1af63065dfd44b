//! Data sets from image files: a folder for each class, or plain images to predict from.

use super::labels::Labels;
use super::locate::{Format, entries, name_of};
use super::{Request, Want};
use crate::buffer::zeros;
use crate::data::{Dataset, Samples, Schema, Target, Targets, collect};
use crate::formats::image::{decode, open};
use crate::formats::{in_file, parse_file};
use crate::{Engine, Error, Result};
use image::imageops::FilterType;
use image::metadata::Orientation::{Rotate90, Rotate90FlipH, Rotate270, Rotate270FlipH};
use image::{DynamicImage, ImageDecoder};
use rayon::prelude::*;
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

/// Images of one size keep it up to this side.
const MAX_KEPT_SIDE: usize = 256;
/// Other images shrink to this side, which suits networks that a CPU trains.
const SHRUNK_SIDE: usize = 64;
const MAX_SIDE: usize = 1 << 14;
const MAX_DEPTH: usize = 16;
const RESIZE_NOTE: &str = "the images are resized to";

pub(super) fn read(path: &Path, request: Request) -> Result<Dataset> {
    let mut found = Found::default();
    let (mut codes, mut names) = (Vec::new(), Vec::new());
    if request.want == Want::Inputs {
        found.search(path, 0)?;
    } else {
        for entry in entries(path)? {
            if !entry.is_dir() {
                found.strays.push(entry);
                continue;
            }
            found.search(&entry, 0)?;
            if found.images.len() > codes.len() {
                codes.resize(found.images.len(), names.len() as u32);
                names.push(name_of(&entry));
            }
        }
    }
    let Found { images: files, strays } = found;
    if files.is_empty() {
        let place = if request.want == Want::Inputs { "" } else { " in a folder for each class" };
        return Err(Error::Invalid(format!("found no PNG, JPEG or BMP images{place}")));
    }
    let (target, targets) = match request.want {
        Want::Inputs => (Target::None, Targets::None),
        _ => Labels::Named { codes, names }
            .encode(request, None, &|sample| files[sample].display().to_string())?,
    };
    let mut notes = Vec::from_iter(strays.first().map(|first| {
        let (count, first) = (strays.len(), first.display());
        format!("left out {count} file(s) that are not PNG, JPEG or BMP samples, such as {first}")
    }));

    let engine = &request.options.engine;
    let given = request.schema.map(|schema| &schema.shape).or(request.options.shape.as_ref());
    let shape = match given {
        Some(shape) => shape.clone(),
        None => common_shape(&files, engine, &mut notes)?.to_vec(),
    };
    let bytes = pixels(&files, &shape, engine)?;
    let samples = match request.schema.map_or(Some(255.0), |schema| schema.white) {
        Some(255.0) => Samples::Bytes(bytes),
        Some(_) => Samples::Floats(collect(bytes.iter().map(|&byte| f32::from(byte) / 255.0))?),
        None => {
            return Err(Error::invalid(
                "the training values were not pixels from 0 to 1 or 255, so an image file cannot \
                 be scaled like them; give an array",
            ));
        }
    };
    let schema = Schema { shape, features: Vec::new(), white: Some(255.0), target };
    let mut data = request.finish(schema, samples, targets, notes)?;
    data.files = files.into();
    data.resizer = given.is_none().then(|| engine.clone());
    Ok(data)
}

impl Dataset {
    /// The same images, read again, if the reader chose their shape and `part` alone would have
    /// given another.
    pub(in crate::data) fn resized_for(&self, part: &Self) -> Result<Option<Self>> {
        let Some(engine) = &self.resizer else { return Ok(None) };
        let files: Vec<_> = part.indices().iter().map(|&row| self.files[row].clone()).collect();
        let mut notes = self.notes.clone();
        notes.retain(|note| !note.starts_with(RESIZE_NOTE));
        let shape = common_shape(&files, engine, &mut notes)?.to_vec();
        if shape == self.shape() {
            return Ok(None);
        }
        let samples = Samples::Bytes(pixels(&self.files, &shape, engine)?);
        let schema = Schema { shape, ..self.schema().clone() };
        let mut data = Self::new(schema, samples, self.targets().clone())?;
        (data.files, data.notes) = (self.files.clone(), notes);
        data.select(self.indices().iter().copied()).map(Some)
    }
}

fn pixels(files: &[PathBuf], shape: &[usize], engine: &Engine) -> Result<Vec<u8>> {
    let [colours @ (1 | 3), height @ 1..=MAX_SIDE, width @ 1..=MAX_SIDE] = shape[..] else {
        return Err(Error::Shape(format!(
            "images cannot take the shape {shape:?}; it must be [1 or 3, height, width]"
        )));
    };
    let len = colours * height * width;
    let mut bytes = zeros::<u8>(files.len().saturating_mul(len))?;
    for_each_file(engine, files, bytes.chunks_mut(len), |file, planes| {
        parse_file(file, |bytes| decode(bytes).map(|image| fit(image, height, width, planes)))
    })?;
    Ok(bytes)
}

#[derive(Default)]
struct Found {
    images: Vec<PathBuf>,
    strays: Vec<PathBuf>,
}

impl Found {
    fn search(&mut self, path: &Path, depth: usize) -> Result<()> {
        let is_folder = path.is_dir();
        // A link below the top could lead back to it.
        if is_folder && depth < MAX_DEPTH && (depth == 0 || !path.is_symlink()) {
            return entries(path)?.iter().try_for_each(|entry| self.search(entry, depth + 1));
        }
        let is_image = !is_folder && Format::of(path) == Format::Image;
        if is_image { &mut self.images } else { &mut self.strays }.push(path.into());
        Ok(())
    }
}

/// Gives each file its slot. The error is the first file's that failed, on any number of threads.
fn for_each_file<T: Send>(
    engine: &Engine,
    files: &[PathBuf],
    slots: impl Iterator<Item = T>,
    work: impl Fn(&Path, T) -> Result<()> + Sync,
) -> Result<()> {
    let jobs: Vec<_> = files.iter().zip(slots).collect();
    let attempt = |(file, slot): (&PathBuf, T)| work(file, slot).err();
    let failure = match engine.threads() {
        1 => jobs.into_iter().find_map(attempt),
        _ => engine.install(|| jobs.into_par_iter().find_map_first(attempt)),
    };
    failure.map_or(Ok(()), Err)
}

/// Colour if any image has it, at the median height and width.
fn common_shape(files: &[PathBuf], engine: &Engine, notes: &mut Vec<String>) -> Result<[usize; 3]> {
    let mut shapes = vec![[0; 3]; files.len()];
    for_each_file(engine, files, shapes.iter_mut(), |file, shape| {
        in_file(file, || upright_shape(file).map(|found| *shape = found))
    })?;
    let sorted = |axis: usize| {
        let mut sides: Vec<usize> = shapes.iter().map(|shape| shape[axis]).collect();
        sides.sort_unstable();
        sides
    };
    let (colours, middle) = (sorted(0)[files.len() - 1], files.len() / 2);
    let (height, width) = (sorted(1)[middle], sorted(2)[middle]);
    let longest = height.max(width);
    if longest <= MAX_KEPT_SIDE && shapes.iter().all(|shape| shape[1..] == [height, width]) {
        return Ok([colours, height, width]);
    }
    let shrink = |side: usize| (side * SHRUNK_SIDE).div_ceil(longest).min(side);
    let (height, width) = (shrink(height), shrink(width));
    notes.push(format!("{RESIZE_NOTE} {width}x{height}"));
    Ok([colours, height, width])
}

fn upright_shape(path: &Path) -> Result<[usize; 3]> {
    let file = File::open(path)?;
    let len = file.metadata()?.len();
    let mut decoder = open(BufReader::new(file), len)?;
    let colours = if decoder.color_type().has_color() { 3 } else { 1 };
    let (width, height) = decoder.dimensions();
    Ok(match decoder.orientation() {
        Ok(Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH) => {
            [colours, width as usize, height as usize]
        }
        _ => [colours, height as usize, width as usize],
    })
}

/// Lays the image on white, stretches it to the size and fills one or three planes.
fn fit(mut image: DynamicImage, height: usize, width: usize, planes: &mut [u8]) {
    if image.color().has_alpha() {
        let mut pixels = image.into_rgba8();
        for pixel in pixels.pixels_mut() {
            let alpha = u32::from(pixel[3]);
            pixel.0 =
                pixel.0.map(|level| 255 - ((u32::from(255 - level) * alpha + 127) / 255) as u8);
        }
        image = pixels.into();
    }
    let size = (width as u32, height as u32);
    if (image.width(), image.height()) != size {
        image = image.resize_exact(size.0, size.1, FilterType::Triangle);
    }
    if planes.len() == height * width {
        return planes.copy_from_slice(&image.into_luma8());
    }
    let pixels = image.into_rgb8();
    for (colour, plane) in planes.chunks_exact_mut(height * width).enumerate() {
        plane.iter_mut().zip(pixels.pixels()).for_each(|(level, pixel)| *level = pixel[colour]);
    }
}
