//! PNG, JPEG and BMP images as planes of `f32`, from 0 (black) to 1 (white).

use super::{extension, parse_file, replace};
use crate::buffer::zeros;
use crate::{Error, Result};
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::metadata::Orientation;
use image::{ColorType, DynamicImage, ImageDecoder, ImageEncoder, ImageFormat, ImageReader};
use ndarray::{Array2, Array3, ArrayView2, Axis};
use std::io::{BufRead, Cursor, Seek, Write};
use std::path::Path;

pub(crate) const MAX_PIXELS: u64 = 1 << 28;
/// A PNG or BMP file may always hold this many pixels, and beyond it [`MAX_PIXELS_PER_BYTE`] for each byte.
const FREE_PIXELS: u64 = 1 << 24;
const MAX_PIXELS_PER_BYTE: u64 = 1024;
/// JPEG spends at least a bit on each block of 8x8 pixels, and its decoder invents missing ones.
const MAX_JPEG_PIXELS_PER_BYTE: u64 = 8 * 64;
/// Room for one row and for unpacked metadata. A colour profile beyond it is passed over.
const SPARE_DECODER_BYTES: u64 = 32 << 20;
const JPEG_QUALITY: u8 = 95;

/// The bits of each value in an image's file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// 256 levels.
    Eight,
    /// 65,536 levels, which only PNG stores.
    Sixteen,
}

/// An upright image.
#[derive(Clone, Debug, PartialEq)]
pub struct Image {
    /// `[1, height, width]` for grey; `[3, height, width]` for red, green and blue.
    pub planes: Array3<f32>,
    /// Opacity, if the image has any.
    pub alpha: Option<Array2<f32>>,
    /// The depth that was read, and that will be written.
    pub depth: Depth,
    /// The ICC profile that says which colours the values mean. PNG and JPEG files keep it.
    pub colour_profile: Option<Vec<u8>>,
}

impl Image {
    /// An opaque image of 8 bits.
    pub fn new(planes: Array3<f32>) -> Self {
        Self { planes, alpha: None, depth: Depth::Eight, colour_profile: None }
    }
}

/// Reads an image, whatever its extension, and turns it as its EXIF data says.
pub fn read(path: impl AsRef<Path>) -> Result<Image> {
    parse_file(path.as_ref(), parse)
}

/// Parses the bytes of an image file.
pub fn parse(bytes: &[u8]) -> Result<Image> {
    let pixels = decode(bytes)?;
    let image = match pixels.as_flat_samples_u16() {
        Some(wide) => split(&pixels, wide.samples, 65535.0, Depth::Sixteen),
        None => split(&pixels, pixels.as_bytes(), 255.0, Depth::Eight),
    }?;
    let profile = open(Cursor::new(bytes), bytes.len() as u64)?.icc_profile();
    Ok(Image { colour_profile: profile.map_err(Error::invalid)?, ..image })
}

fn split<T: Copy + Into<f32>>(
    pixels: &DynamicImage,
    values: &[T],
    white: f32,
    depth: Depth,
) -> Result<Image> {
    let (height, width) = (pixels.height() as usize, pixels.width() as usize);
    let stride = usize::from(pixels.color().channel_count());
    let gather = |channels: std::ops::Range<usize>| {
        let mut planes = zeros::<f32>(channels.len() * height * width)?;
        for (plane, channel) in planes.chunks_mut(height * width).zip(channels.clone()) {
            for (level, pixel) in plane.iter_mut().zip(values.chunks_exact(stride)) {
                *level = pixel[channel].into() / white;
            }
        }
        Array3::from_shape_vec((channels.len(), height, width), planes).map_err(Error::invalid)
    };
    let colours = if pixels.color().has_color() { 3 } else { 1 };
    let alpha = pixels.color().has_alpha().then(|| gather(colours..stride)).transpose()?;
    let alpha = alpha.map(|plane| plane.remove_axis(Axis(0)));
    Ok(Image { alpha, depth, ..Image::new(gather(0..colours)?) })
}

/// A decoder that has read the header of a file of `len` bytes, and found its claims plausible.
pub(crate) fn open<'a>(
    input: impl BufRead + Seek + 'a,
    len: u64,
) -> Result<impl ImageDecoder + 'a> {
    let mut reader = ImageReader::new(input).with_guessed_format()?;
    if !reader.format().is_some_and(|format| format.reading_enabled()) {
        return Err(Error::invalid("this is not a PNG, JPEG or BMP image"));
    }
    let most = match reader.format() {
        Some(ImageFormat::Jpeg) => len.saturating_mul(MAX_JPEG_PIXELS_PER_BYTE).min(MAX_PIXELS),
        _ => len.saturating_mul(MAX_PIXELS_PER_BYTE).clamp(FREE_PIXELS, MAX_PIXELS),
    };
    let mut limits = image::Limits::default();
    limits.max_alloc = Some(len.saturating_mul(2).saturating_add(SPARE_DECODER_BYTES));
    reader.limits(limits);
    let decoder = reader.into_decoder().map_err(Error::invalid)?;
    let (width, height) = decoder.dimensions();
    match u64::from(width) * u64::from(height) {
        0 => Err(Error::invalid("the image has no pixels")),
        pixels if pixels > most => Err(Error::Limit(format!(
            "its header claims {width}x{height} pixels; the limit for a file of {len} bytes is {most}"
        ))),
        _ => Ok(decoder),
    }
}

/// The upright pixels of an image file.
pub(crate) fn decode(bytes: &[u8]) -> Result<DynamicImage> {
    let mut decoder = open(Cursor::new(bytes), bytes.len() as u64)?;
    if is_cut_jpeg(bytes) {
        return Err(Error::invalid("the file is cut short"));
    }
    // The decoder aborts when memory runs out, so ask first, for the pixels and a working copy.
    let needed = usize::try_from(2 * decoder.total_bytes()).unwrap_or(usize::MAX);
    if needed > 1 << 24 {
        drop(std::hint::black_box(zeros::<u8>(needed)?));
    }
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    let mut pixels = DynamicImage::from_decoder(decoder).map_err(Error::invalid)?;
    pixels.apply_orientation(orientation);
    Ok(pixels)
}

/// Whether the last scan has no end marker. The decoder would paint the missing part grey.
fn is_cut_jpeg(bytes: &[u8]) -> bool {
    let mut rest = bytes.strip_prefix(&[0xff, 0xd8]).unwrap_or_default();
    while let [0xff, marker, high, low, ..] = *rest {
        if marker == 0xda {
            return !rest.windows(2).rev().any(|pair| pair == [0xff, 0xd9]);
        }
        rest = rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default();
    }
    false
}

/// Writes PNG, JPEG or BMP, as the extension says, clamping and rounding the values. Only PNG keeps
/// 16 bits. JPEG has no opacity, so the image is laid on white.
pub fn write(path: impl AsRef<Path>, image: &Image) -> Result<()> {
    let path = path.as_ref();
    replace(path, |out| match ImageFormat::from_extension(extension(path)) {
        Some(format) if format.writing_enabled() => encode(out, image, format),
        _ => Err(Error::invalid("an image's file name must end in .png, .jpg or .bmp")),
    })
}

/// The bytes of the PNG file that [`write()`] would make.
pub fn encode_png(image: &Image) -> Result<Vec<u8>> {
    let mut out = Cursor::new(Vec::new());
    encode(&mut out, image, ImageFormat::Png)?;
    Ok(out.into_inner())
}

fn encode(out: &mut (impl Write + Seek), image: &Image, format: ImageFormat) -> Result<()> {
    let (colours, height, width) = image.planes.dim();
    let fits = |alpha: &Array2<f32>| alpha.dim() == (height, width);
    let pixels = height as u64 * width as u64;
    if !matches!((colours, pixels), (1 | 3, 1..=MAX_PIXELS)) || !image.alpha.iter().all(fits) {
        return Err(Error::Shape(format!(
            "an image needs 1 or 3 planes of 1 to {MAX_PIXELS} pixels and opacity of the same \
             size, not {colours} planes of {width}x{height}"
        )));
    }
    let on_white;
    let planes: Vec<ArrayView2<f32>> = match &image.alpha {
        Some(alpha) if format == ImageFormat::Jpeg => {
            on_white = (&image.planes - 1.0) * alpha + 1.0;
            on_white.outer_iter().collect()
        }
        alpha => image.planes.outer_iter().chain(alpha.iter().map(|plane| plane.view())).collect(),
    };
    let (narrow, wide);
    let (bytes, types) = if image.depth == Depth::Sixteen && format == ImageFormat::Png {
        wide = interleave(&planes, |level| (level * 65535.0 + 0.5) as u16)?;
        let types = [ColorType::L16, ColorType::La16, ColorType::Rgb16, ColorType::Rgba16];
        (bytemuck::cast_slice(&wide), types)
    } else {
        narrow = interleave(&planes, |level| (level * 255.0 + 0.5) as u8)?;
        (&narrow[..], [ColorType::L8, ColorType::La8, ColorType::Rgb8, ColorType::Rgba8])
    };
    let (width, height, colour) = (width as u32, height as u32, types[planes.len() - 1]);
    // A CMYK profile says nothing about the RGB values that were decoded with it.
    let space: &[u8] = if colours == 3 { b"RGB " } else { b"GRAY" };
    let profile = image.colour_profile.clone().filter(|profile| profile.get(16..20) == Some(space));
    let pixels = (bytes, width, height, colour);
    let written = match format {
        ImageFormat::Jpeg => {
            write_with(JpegEncoder::new_with_quality(out, JPEG_QUALITY), profile, pixels)
        }
        ImageFormat::Png => write_with(PngEncoder::new(out), profile, pixels),
        _ => image::write_buffer_with_format(out, bytes, width, height, colour, format),
    };
    written.map_err(Error::invalid)
}

fn write_with(
    mut encoder: impl ImageEncoder,
    profile: Option<Vec<u8>>,
    (bytes, width, height, colour): (&[u8], u32, u32, ColorType),
) -> image::ImageResult<()> {
    if let Some(profile) = profile {
        encoder.set_icc_profile(profile).map_err(image::ImageError::Unsupported)?;
    }
    encoder.write_image(bytes, width, height, colour.into())
}

fn interleave<T: bytemuck::Zeroable>(
    planes: &[ArrayView2<f32>],
    quantise: impl Fn(f32) -> T,
) -> Result<Vec<T>> {
    let mut values = zeros(planes.len() * planes[0].len())?;
    for (channel, plane) in planes.iter().enumerate() {
        let plane = plane.as_standard_layout();
        let levels = plane.as_slice().expect("the layout is standard");
        for (pixel, &level) in values.chunks_exact_mut(planes.len()).zip(levels) {
            pixel[channel] = quantise(level);
        }
    }
    Ok(values)
}
