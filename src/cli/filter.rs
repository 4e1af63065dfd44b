use super::Options;
use super::toeplitz::read_vector;
use convlane::filter::{Border, Effect, Kernel};
use convlane::formats::{self, array, image, wav};
use convlane::ndarray::{Array1, ArrayViewD, Axis};
use convlane::signal::{Fir, Mode};
use convlane::{Engine, Error, Result};
use serde_json::json;
use std::path::{Path, PathBuf};

/// Filter an image or a WAV file
#[derive(clap::Args)]
pub struct Args {
    /// A PNG, JPEG or BMP image, or a WAV file
    file: PathBuf,
    #[arg(long, value_name = "NAME|FILE", help = format!(
        "{}; or a .npy or .csv file of weights; or, for sound, a .wav impulse response", Effect::NAMES
    ))]
    kernel: PathBuf,
    /// What lies outside an image: zero, reflect, mirror or replicate [default: reflect]
    #[arg(long)]
    border: Option<Border>,
    /// Let a sound ring on to the end of the filter, instead of keeping its length
    #[arg(long)]
    tail: bool,
    /// The image or sound to write; a .npy or .csv file gets the unscaled numbers
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

impl Args {
    pub(super) fn run(self, options: &Options) -> Result<()> {
        formats::check_writable(&self.output)?;
        let engine = options.engine()?;
        let shape =
            if wav::is_wav(&self.file) { self.sound(&engine) } else { self.image(&engine) }?;
        if options.json {
            options.print(json!({"shape": shape, "file": self.output.to_string_lossy()}), "")?;
        }
        Ok(())
    }

    fn image(&self, engine: &Engine) -> Result<Vec<usize>> {
        if self.tail {
            return Err(Error::invalid("--tail is only for sound"));
        }
        let border = self.border.unwrap_or_default();
        let effect = match self.named()? {
            Some(effect) => effect,
            None => {
                let weights = array::read_matrix(&self.kernel)?;
                self.check_finite(weights.view().into_dyn())?;
                Effect::Kernel(
                    Kernel::new(weights.view()).map_err(|error| error.in_file(&self.kernel))?,
                )
            }
        };
        let mut picture = image::read(&self.file)?;
        if is_array(&self.output) {
            return self.write_numbers(
                effect.response(engine, picture.planes.view(), border)?.view().into_dyn(),
            );
        }
        picture.planes = effect.render(
            engine,
            picture.planes.view(),
            picture.alpha.as_ref().map(|alpha| alpha.view()),
            border,
        )?;
        image::write(&self.output, &picture)?;
        Ok(picture.planes.shape().to_vec())
    }

    fn sound(&self, engine: &Engine) -> Result<Vec<usize>> {
        if self.border.is_some() {
            return Err(Error::invalid("--border is only for images: silence surrounds a sound"));
        }
        let mut sound = wav::read(&self.file)?;
        let (taps, aligned) = self.taps(sound.rate)?;
        let mode = if self.tail { Mode::Full } else { aligned };
        sound.samples = Fir::new(engine, taps.view(), sound.samples.ncols(), mode)?
            .apply_to_rows(sound.samples.view())?;
        if is_array(&self.output) {
            return self.write_numbers(sound.samples.view().into_dyn());
        }
        // Rounding may carry a full-scale sample just past it, which is not worth a change of depth.
        let peak = sound.samples.fold(0.0, |peak, sample| sample.abs().max(peak));
        if peak > 1.0 + 1.0 / 32768.0 && sound.depth != wav::Depth::Float32 {
            eprintln!(
                "the result peaks at {peak:.3} times full scale, so it is written as 32-bit floats"
            );
            sound.depth = wav::Depth::Float32;
        }
        wav::write(&self.output, &sound)?;
        Ok(sound.samples.shape().to_vec())
    }

    /// The taps for a sound. Named kernels are centred; a file's start with the current sample.
    fn taps(&self, rate: u32) -> Result<(Array1<f32>, Mode)> {
        let refuse = |reason: String| Err(Error::Invalid(reason).in_file(&self.kernel));
        let taps = match self.named()? {
            Some(Effect::Kernel(kernel)) if kernel.row_profile().iter().any(|&tap| tap != 0.0) => {
                let mut taps = kernel.row_profile();
                taps.invert_axis(Axis(0));
                return Ok((taps, Mode::Same));
            }
            Some(_) => return refuse("this filter is only for images".into()),
            None if wav::is_wav(&self.kernel) => {
                let response = wav::read(&self.kernel)?;
                let (channels, found) = (response.samples.nrows(), response.rate);
                if (channels, found) != (1, rate) {
                    return refuse(format!(
                        "an impulse response needs 1 channel at {rate} Hz, not {channels} at {found} Hz"
                    ));
                }
                response.samples.into_flat()
            }
            None => read_vector(&self.kernel)?,
        };
        if taps.is_empty() {
            return refuse("a filter needs at least one tap".into());
        }
        self.check_finite(taps.view().into_dyn())?;
        Ok((taps, Mode::Causal))
    }

    /// The effect that `--kernel` names, unless it names a file.
    fn named(&self) -> Result<Option<Effect>> {
        match self.kernel.to_string_lossy().parse() {
            Err(_)
                if self.kernel.exists() || is_array(&self.kernel) || wav::is_wav(&self.kernel) =>
            {
                Ok(None)
            }
            parsed => parsed.map(Some),
        }
    }

    /// A picture or an integer sample cannot show a NaN, which would pass for black or silence.
    fn check_finite(&self, weights: ArrayViewD<f32>) -> Result<()> {
        match weights.iter().find(|weight| !weight.is_finite()) {
            Some(weight) => {
                Err(Error::Invalid(format!("a weight is {weight}")).in_file(&self.kernel))
            }
            None => Ok(()),
        }
    }

    /// Writes planes or channels, without that axis if there is only one.
    fn write_numbers(&self, mut values: ArrayViewD<f32>) -> Result<Vec<usize>> {
        if values.len_of(Axis(0)) == 1 {
            values.index_axis_inplace(Axis(0), 0);
        }
        let shape = values.shape().to_vec();
        array::write(&self.output, values).map(|()| shape)
    }
}

fn is_array(path: &Path) -> bool {
    path.extension()
        .is_some_and(|found| ["npy", "csv"].iter().any(|known| found.eq_ignore_ascii_case(known)))
}
