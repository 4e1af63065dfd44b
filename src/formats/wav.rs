//! WAV sound as `f32`, with full scale from -1 to 1.

use super::{cut_short, extension, parse_file, replace};
use crate::{Error, Result};
use ndarray::Array2;
use std::io::Cursor;
use std::path::Path;
use waveadapter::{SampleFormat, WavReader, WavSpec, WavWriter};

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
    /// The depth that holds a format's samples, as far as `f32` does.
    fn of(format: SampleFormat) -> Self {
        match format {
            SampleFormat::U8 => Self::Int8,
            SampleFormat::I16 | SampleFormat::ALAW | SampleFormat::MULAW => Self::Int16,
            SampleFormat::I24_3 | SampleFormat::I24_4 => Self::Int24,
            SampleFormat::I32 => Self::Int32,
            SampleFormat::F32 | SampleFormat::F64 => Self::Float32,
        }
    }

    fn format(self) -> SampleFormat {
        match self {
            Self::Int8 => SampleFormat::U8,
            Self::Int16 => SampleFormat::I16,
            Self::Int24 => SampleFormat::I24_3,
            Self::Int32 => SampleFormat::I32,
            Self::Float32 => SampleFormat::F32,
        }
    }

    /// A sample's bytes, of which the file takes the first few.
    fn encode(self, sample: f32) -> [u8; 4] {
        let full_scale = f64::from(1u32 << (self.format().bits_per_sample() - 1));
        let level = (f64::from(sample) * full_scale).clamp(-full_scale, full_scale - 1.0).round();
        match self {
            Self::Float32 => sample.to_le_bytes(),
            Self::Int8 => (level as i32 + 128).to_le_bytes(),
            _ => (level as i32).to_le_bytes(),
        }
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
    let mut reader = WavReader::new(Cursor::new(bytes)).map_err(Error::invalid)?;
    let header = reader.params();
    let held = (bytes.len() as u64).saturating_sub(header.data_offset);
    // A file that was written to a pipe could not state its length.
    if header.data_length > held && !header.length_is_unknown() {
        return Err(cut_short(header.data_length, held));
    }
    let format = reader.sample_format().ok_or_else(|| {
        Error::invalid("the samples are compressed, or not of 8, 16, 24, 32 or 64 bits")
    })?;
    let frames = reader.read_all_to_float::<f32>().map_err(Error::invalid)?.take_data();
    let frames = Array2::from_shape_vec((reader.position(), reader.channels()), frames);
    let samples = frames.map_err(Error::invalid)?.t().as_standard_layout().into_owned();
    Ok(Sound { samples, rate: reader.sample_rate() as u32, depth: Depth::of(format) })
}

/// Writes a WAV file. Integer depths round, and clip at full scale.
pub fn write(path: impl AsRef<Path>, sound: &Sound) -> Result<()> {
    let path = path.as_ref();
    replace(path, |out| {
        if path.extension().is_some() && !is_wav(path) {
            return Err(Error::invalid("a sound's file name must end in .wav"));
        }
        let mut writer = WavWriter::new(out, spec(sound)?).map_err(Error::invalid)?;
        let width = sound.depth.format().bytes_per_sample();
        let mut bytes = Vec::new();
        for frame in sound.samples.columns() {
            bytes.clear();
            for &sample in frame {
                bytes.extend(&sound.depth.encode(sample)[..width]);
            }
            writer.write_raw_interleaved(&bytes).map_err(Error::invalid)?;
        }
        writer.finalize().map(drop).map_err(Error::invalid)
    })
}

/// The header, if its 16- and 32-bit fields can describe the sound.
fn spec(sound: &Sound) -> Result<WavSpec> {
    const MAX_BYTES: u64 = u32::MAX as u64 - 128;
    let format = sound.depth.format();
    let ((channels, frames), sample_rate) = (sound.samples.dim(), sound.rate);
    let frame_bytes = (channels as u64).saturating_mul(format.bytes_per_sample() as u64);
    let longest = (frames as u64).max(sample_rate.into());
    if !(1..=0xffff).contains(&frame_bytes) || sample_rate == 0 || longest > MAX_BYTES / frame_bytes
    {
        return Err(Error::Limit(format!(
            "WAV cannot hold {channels} channels of {frames} frames at {sample_rate} Hz"
        )));
    }
    Ok(WavSpec::new(channels, sample_rate as usize, format))
}
