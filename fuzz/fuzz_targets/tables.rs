//! CSV, as an array and as a data set.
#![no_main]

use arbitrary::Arbitrary;
use convlane::data::{self, Preprocessing};
use convlane::formats::array::parse_csv;
use convlane::ndarray::Array2;
use convlane_fuzz::{Damage, described};

/// The ways that programs save a table of numbers.
#[derive(Arbitrary, Clone, Copy, Debug)]
enum Dialect {
    Commas,
    Tabs,
    SemicolonsAndDecimalCommas,
    Quoted,
}

#[derive(Arbitrary, Debug)]
enum Encoding {
    Utf8,
    Utf8WithMark,
    Utf16,
}

#[derive(Arbitrary, Debug)]
struct Table {
    dialect: Dialect,
    encoding: Encoding,
    header: bool,
    windows_lines: bool,
    final_newline: bool,
    sides: [u8; 2],
    damage: Damage,
    quarters: Vec<i16>,
}

impl Table {
    fn values(&self) -> Array2<f32> {
        let [rows, columns] = self.sides.map(|side| usize::from(side % 6));
        let mut quarters = self.quarters.iter().copied().chain(1..);
        Array2::from_shape_simple_fn((1 + rows, 2 + columns), || {
            f32::from(quarters.next().unwrap()) / 4.0
        })
    }

    fn line(&self, cells: impl Iterator<Item = String>) -> String {
        let cells: Vec<_> = cells.collect();
        match self.dialect {
            Dialect::Commas => cells.join(","),
            Dialect::Tabs => cells.join("\t"),
            Dialect::SemicolonsAndDecimalCommas => cells.join(";").replace('.', ","),
            Dialect::Quoted => format!("\"{}\"", cells.join("\",\"")),
        }
    }

    fn file(&self) -> Vec<u8> {
        let values = self.values();
        let names = (0..values.ncols()).map(|column| format!("größe {column}"));
        let mut lines = Vec::from_iter(self.header.then(|| self.line(names)));
        lines.extend(values.outer_iter().map(|row| self.line(row.iter().map(f32::to_string))));
        lines.extend(self.final_newline.then(String::new));
        let text = lines.join(if self.windows_lines { "\r\n" } else { "\n" });
        let marked = format!("\u{feff}{text}");
        match self.encoding {
            Encoding::Utf8 => text.into(),
            Encoding::Utf8WithMark => marked.into(),
            Encoding::Utf16 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        }
    }
}

fn parse_both_ways(file: &[u8]) {
    let _ = parse_csv(file);
    if let Ok(data) = data::parse_csv(file, &Default::default()) {
        let inputs = Preprocessing::fit(&data).and_then(|fitted| fitted.apply(&data));
        assert!(inputs.is_err() || inputs.is_ok_and(|x| x.len() == data.len() * data.sample_len()));
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    parse_both_ways(bytes);

    let table: Table = described(bytes);
    let file = table.file();
    let found = parse_csv(&file).map_err(|error| error.to_string());
    assert_eq!(found, Ok(table.values()), "{:?}", String::from_utf8_lossy(&file));
    parse_both_ways(&table.damage.apply(file));
});
