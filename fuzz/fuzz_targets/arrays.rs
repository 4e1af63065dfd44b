//! `.npy`, `.npz` and IDX, plain or in gzip.
#![no_main]

use arbitrary::Arbitrary;
use convlane::data;
use convlane::formats::array::{parse_idx, parse_npy};
use convlane::ndarray::{ArrayD, ShapeBuilder};
use convlane_fuzz::{Damage, described};
use flate2::{Compression, write::GzEncoder};
use std::io::Write;

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Item {
    U8,
    I8,
    I16,
    I32,
    F32,
    F64,
}

impl Item {
    /// Its name in NumPy and its code in IDX.
    fn names(self) -> (&'static str, u8) {
        [("u1", 0x08), ("i1", 0x09), ("i2", 0x0b), ("i4", 0x0c), ("f4", 0x0d), ("f8", 0x0e)]
            [self as usize]
    }

    /// The value that `number` becomes in this type, and its big-endian bytes.
    fn encode(self, number: i16) -> (f32, Vec<u8>) {
        let ([_, low], fraction) = (number.to_be_bytes(), f32::from(number) / 8.0);
        match self {
            Self::U8 => (low.into(), vec![low]),
            Self::I8 => (low.cast_signed().into(), vec![low]),
            Self::I16 => (number.into(), number.to_be_bytes().into()),
            Self::I32 => (number.into(), i32::from(number).to_be_bytes().into()),
            Self::F32 => (fraction, fraction.to_be_bytes().into()),
            Self::F64 => (fraction, f64::from(fraction).to_be_bytes().into()),
        }
    }
}

#[derive(Arbitrary, Debug)]
struct Array {
    item: Item,
    sides: [Option<u8>; 4],
    big_endian: bool,
    fortran_order: bool,
    gzip: bool,
    damage: Damage,
    numbers: Vec<i16>,
}

impl Array {
    fn shape(&self) -> Vec<usize> {
        self.sides.iter().flatten().map(|side| usize::from(side % 5)).collect()
    }

    /// Appends the values to a header, and gives the array that the file then holds.
    fn append(&self, file: &mut Vec<u8>, big_endian: bool, fortran_order: bool) -> ArrayD<f32> {
        let numbers = self.numbers.iter().copied().chain(1..);
        let values = numbers.take(self.shape().iter().product()).map(|number| {
            let (value, mut bytes) = self.item.encode(number);
            if !big_endian {
                bytes.reverse();
            }
            file.extend(bytes);
            value
        });
        ArrayD::from_shape_vec(self.shape().set_f(fortran_order), values.collect()).unwrap()
    }

    fn npy(&self) -> (Vec<u8>, ArrayD<f32>) {
        let header = format!(
            "{{'descr': '{}{}', 'fortran_order': {}, 'shape': ({}), }}\n",
            if self.big_endian { '>' } else { '<' },
            self.item.names().0,
            if self.fortran_order { "True" } else { "False" },
            self.shape().iter().map(|side| format!("{side}, ")).collect::<String>(),
        );
        let length = (header.len() as u16).to_le_bytes();
        let mut file = [b"\x93NUMPY\x01\x00", &length[..], header.as_bytes()].concat();
        let array = self.append(&mut file, self.big_endian, self.fortran_order);
        (file, array)
    }

    fn idx(&self) -> (Vec<u8>, ArrayD<f32>) {
        let mut file = vec![0, 0, self.item.names().1, self.shape().len() as u8];
        file.extend(self.shape().iter().flat_map(|&side| (side as u32).to_be_bytes()));
        let array = self.append(&mut file, true, false);
        (file, array)
    }

    fn wrapped(&self, file: Vec<u8>) -> Vec<u8> {
        if !self.gzip {
            return file;
        }
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(&file).unwrap();
        encoder.finish().unwrap()
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = (parse_npy(bytes), parse_idx(bytes), data::parse_npz(bytes, &Default::default()));

    let array: Array = described(bytes);
    let (file, expected) = array.npy();
    assert_eq!(parse_npy(&file).unwrap(), expected, "{array:?}");
    let _ = parse_npy(&array.damage.apply(file));
    let (file, expected) = array.idx();
    assert_eq!(parse_idx(&array.wrapped(file.clone())).unwrap(), expected, "{array:?}");
    let _ = parse_idx(&array.wrapped(array.damage.apply(file)));
});
