//! PNG, JPEG and BMP images, and WAV sound.
#![no_main]

use arbitrary::Arbitrary;
use convlane::formats::{image, wav};
use convlane::ndarray::{Array2, Array3};
use convlane_fuzz::{Damage, described};

#[derive(Arbitrary, Debug)]
struct Media {
    colour: bool,
    sides: [u8; 2],
    rate: u16,
    damage: Damage,
    numbers: Vec<i16>,
}

impl Media {
    fn shape(&self) -> (usize, usize) {
        self.sides.map(|side| 1 + usize::from(side % 8)).into()
    }

    fn numbers(&self) -> impl FnMut() -> i16 {
        let mut numbers = self.numbers.iter().copied().chain(1..);
        move || numbers.next().unwrap()
    }

    fn image(&self) -> image::Image {
        let ((height, width), mut next) = (self.shape(), self.numbers());
        let shape = (if self.colour { 3 } else { 1 }, height, width);
        let planes = Array3::from_shape_simple_fn(shape, || f32::from(next() as u8) / 255.0);
        image::Image::new(planes)
    }

    /// A file of 16-bit PCM, and its samples as `[channels, frames]`.
    fn wav(&self) -> (Vec<u8>, Array2<f32>) {
        let frames = Array2::from_shape_simple_fn(self.shape(), self.numbers());
        let (channels, rate) = (frames.ncols() as u32, 1 + u32::from(self.rate));
        let chunk =
            |name: &[u8], body: &[u8]| [name, &(body.len() as u32).to_le_bytes(), body].concat();
        let format = [1 | channels << 16, rate, 2 * channels * rate, (2 * channels) | 16 << 16];
        let format = chunk(b"fmt ", format.map(u32::to_le_bytes).as_flattened());
        let data = chunk(b"data", &Vec::from_iter(frames.iter().flat_map(|x| x.to_le_bytes())));
        let file = chunk(b"RIFF", &[b"WAVE".into(), format, data].concat());
        (file, frames.t().mapv(|sample| f32::from(sample) / 32768.0))
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = (image::parse(bytes), wav::parse(bytes));

    let media: Media = described(bytes);
    let png = image::encode_png(&media.image()).unwrap();
    assert_eq!(image::parse(&png).unwrap(), media.image());
    let _ = image::parse(&media.damage.apply(png));
    let (file, samples) = media.wav();
    assert_eq!(wav::parse(&file).unwrap().samples, samples);
    let _ = wav::parse(&media.damage.apply(file));
});
