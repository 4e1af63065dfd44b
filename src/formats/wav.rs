//! WAV sound as `f32`, with full scale from -1 to 1.

use super::{cut_short, extension, parse_file, replace};
use crate::buffer::zeros;
use crate::{Error, Result};
use hound::{SampleFormat, WavReader, WavSpec, WavWriter};
use ndarray::Array2;
use std::path::Path;

/// How a file stores each sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// 8-bit integers.
    Int8,
    /// 16-bit integers.
    Int16,
    /// 24-bit integers.
    Int24,
    /// 32-bit integers, of which `f32` keeps the upper 24 bits.
    Int32,
    /// 32-bit floats, which may pass full scale.
    Float32,
}

impl Depth {
    const ALL: [Self; 5] = [Self::Int8, Self::Int16, Self::Int24, Self::Int32, Self::Float32];

    fn encoding(self) -> (SampleFormat, u16) {
        match self {
            Self::Int8 => (SampleFormat::Int, 8),
            Self::Int16 => (SampleFormat::Int, 16),
            Self::Int24 => (SampleFormat::Int, 24),
            Self::Int32 => (SampleFormat::Int, 32),
            Self::Float32 => (SampleFormat::Float, 32),
        }
    }

    fn full_scale(self) -> f32 {
        (1u32 << (self.encoding().1 - 1)) as f32
    }
}

/// A recording.
#[derive(Clone, Debug, PartialEq)]
pub struct Sound {
    /// `[channels, frames]`.
    pub samples: Array2<f32>,
    /// Frames a second.
    pub rate: u32,
    /// The depth that was read, and that will be written.
    pub depth: Depth,
}

/// Whether the extension is that of a WAV file.
pub fn is_wav(path: impl AsRef<Path>) -> bool {
    matches!(extension(path.as_ref()).as_str(), "wav" | "wave")
}

/// Reads a WAV file.
pub fn read(path: impl AsRef<Path>) -> Result<Sound> {
    parse_file(path.as_ref(), parse)
}

/// Parses the bytes of a WAV file.
pub fn parse(bytes: &[u8]) -> Result<Sound> {
    let mut reader = WavReader::new(bytes).map_err(Error::invalid)?;
    let WavSpec { channels, sample_rate: rate, bits_per_sample: bits, sample_format } =
        reader.spec();
    let depth = Depth::ALL.into_iter().find(|depth| depth.encoding() == (sample_format, bits));
    let depth = depth.ok_or_else(|| Error::Invalid(format!("cannot read {bits}-bit samples")))?;
    let claimed = u64::from(reader.len()) * u64::from(bits / 8);
    if claimed > bytes.len() as u64 {
        return Err(cut_short(claimed, bytes.len() as u64));
    }
    let shape = (channels.into(), reader.duration() as usize);
    let samples = Array2::from_shape_vec(shape, zeros(reader.len() as usize)?);
    let mut samples = samples.map_err(Error::invalid)?;
    let frames = samples.view_mut().reversed_axes().into_iter();
    let step = depth.full_scale().recip();
    match depth {
        Depth::Float32 => {
            frames.zip(reader.samples()).try_for_each(|(to, from)| from.map(|value| *to = value))
        }
        _ => frames
            .zip(reader.samples::<i32>())
            .try_for_each(|(to, from)| from.map(|value| *to = value as f32 * step)),
    }
    .map_err(|error| Error::Invalid(format!("the samples are cut short or damaged: {error}")))?;
    Ok(Sound { samples, rate, depth })
}

/// Writes a WAV file. Integer depths round, and clip at full scale.
pub fn write(path: impl AsRef<Path>, sound: &Sound) -> Result<()> {
    let path = path.as_ref();
    replace(path, |out| {
        if path.extension().is_some() && !is_wav(path) {
            return Err(Error::invalid("a sound's file name must end in .wav"));
        }
        let mut writer = WavWriter::new(out, spec(sound)?).map_err(Error::invalid)?;
        let full_scale = f64::from(sound.depth.full_scale());
        let quantise = |sample: f32| {
            (f64::from(sample) * full_scale).clamp(-full_scale, full_scale - 1.0).round() as i32
        };
        let written = sound.samples.t().iter().try_for_each(|&sample| match sound.depth {
            Depth::Float32 => writer.write_sample(sample),
            _ => writer.write_sample(quantise(sample)),
        });
        written.and_then(|()| writer.finalize()).map_err(Error::invalid)
    })
}

/// The header, if its 16- and 32-bit fields can describe the sound.
fn spec(sound: &Sound) -> Result<WavSpec> {
    const MAX_BYTES: u64 = u32::MAX as u64 - 128;
    let (sample_format, bits_per_sample) = sound.depth.encoding();
    let ((channels, frames), sample_rate) = (sound.samples.dim(), sound.rate);
    let frame_bytes = (channels as u64).saturating_mul((bits_per_sample / 8).into());
    let longest = (frames as u64).max(sample_rate.into());
    if !(1..=0xffff).contains(&frame_bytes) || sample_rate == 0 || longest > MAX_BYTES / frame_bytes
    {
        return Err(Error::Limit(format!(
            "WAV cannot hold {channels} channels of {frames} frames at {sample_rate} Hz"
        )));
    }
    Ok(WavSpec { channels: channels as u16, sample_rate, bits_per_sample, sample_format })
}
