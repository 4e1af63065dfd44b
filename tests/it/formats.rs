//! Arrays, images and sound against files that NumPy, Pillow and SciPy wrote.

use crate::files::{Folder, assert_refused, fixture, gzip, idx};
use convlane::Error;
use convlane::formats::{array, check_writable, image, replace, wav};
use convlane::ndarray::{Array2, Array3, array, s};
use std::fs;
use std::io::{Read, Write};

fn values() -> Array2<f32> {
    array![[0.0, 1.0, 2.0], [3.0, 4.0, 100.0]]
}

#[test]
fn npy_reads_each_type_and_order() {
    let file = fs::File::open(fixture("types.npz")).unwrap();
    let mut zip = zip::ZipArchive::new(file).unwrap();
    assert_eq!(zip.len(), 13);
    for at in 0..zip.len() {
        let (mut entry, mut bytes) = (zip.by_index(at).unwrap(), Vec::new());
        entry.read_to_end(&mut bytes).unwrap();
        assert_eq!(array::parse_npy(&bytes).unwrap(), values().into_dyn(), "{:?}", entry.name());
    }
}

#[test]
fn arrays_are_written_without_loss_from_any_strides() {
    let folder = Folder::new();
    let matrix = array![[0.1, -1e-30, 1.234], [f32::MAX, 1.0 / 3.0, f32::NEG_INFINITY]];
    for name in ["a.npy", "a.CSV"] {
        array::write(folder.path(name), matrix.t().into_dyn()).unwrap();
        assert_eq!(array::read_matrix(folder.path(name)).unwrap(), matrix.t());
        array::write(folder.path(name), matrix.row(0).into_dyn()).unwrap();
        assert_eq!(array::read(folder.path(name)).unwrap(), matrix.row(0).into_dyn());
    }
    let cube = Array3::zeros((1, 2, 3)).into_dyn();
    assert_refused(array::write(folder.path("b.csv"), cube.view()), &["b.csv", "[1, 2, 3]"]);
}

#[test]
fn csv_arrays_read_as_people_save_them() {
    for text in [
        "1.5,-2\n3,1234.5",
        "\u{feff}a;b\r\n1,5;-2\r\n;\r\n3;1.234,5\r\n",
        "Weights,\n\nleft,right\n1.5, \u{2212}2\n3,\"1,234.5\"\n,\n",
        "1.5\t-2\r3\t1234.5\r",
        "# a b\n1.5e+00 -2.0e+00\n3.0e+00 1.2345e+03\n",
        "150%;-$2\n300,0 %;$1 234,50\n",
        ",a,b\n0,1.5,-2\n1,3,1234.5\n",
    ] {
        let read = array::parse_csv(text.as_bytes()).unwrap();
        assert_eq!(read, array![[1.5, -2.0], [3.0, 1234.5]], "{text:?}");
    }
}

#[test]
fn a_single_column_loses_no_row_and_gains_no_column() {
    let parse = |text: &str| array::parse_csv(text.as_bytes());
    for text in ["\n\n1.5\n3\n\n", "1.5\r\r\n3\r\r\n", "Title\n\nx\n1.5\n3", "# a\n# b\nx\r1.5\r3"]
    {
        assert_eq!(parse(text).unwrap(), array![[1.5], [3.0]], "{text:?}");
    }
    for text in ["1\n\n3", "1\r\n\r\n3", "1\r\r3", "1\n \n3", "1,\n,\n3,", "x\n\n3"] {
        assert_refused(parse(text), &["line 2 is empty", "missing value"]);
    }
    assert_refused(parse("1,5\n2,05\n"), &["\"2,05\"", "decimal comma"]);
    assert_refused(parse("1,5\n-0,5\n"), &["\"-0,5\"", "decimal comma"]);
    assert_eq!(parse("1,5\n2,0\n").unwrap(), array![[1.0, 5.0], [2.0, 0.0]]);
}

#[test]
fn a_decimal_comma_in_every_cell_is_not_taken_for_the_separator() {
    for (separator, rows) in [";", "\t", "|"].into_iter().flat_map(|mark| [(mark, 1), (mark, 20)]) {
        let text = format!("0,25{separator}0,5\n").repeat(rows);
        let expected = Array2::from(vec![[0.25, 0.5]; rows]);
        assert_eq!(array::parse_csv(text.as_bytes()).unwrap(), expected, "{text:?}");
    }
}

#[test]
fn csv_faults_name_their_place() {
    let parse = |text: &str| array::parse_csv(text.as_bytes());
    assert_refused(parse("1,2\n\n3\n"), &["line 3", "1 values"]);
    assert_refused(parse("1,2,3\n4,,6\n"), &["line 2, column 2", "missing"]);
    assert_refused(parse("1,x,3\n4,5,6\n"), &["line 1, column 2", "\"x\""]);
    assert_refused(parse("1,234;5\n6;7\n"), &["1234 or 1.234"]);
    assert_refused(parse("x\n1,5\n2,25\n"), &["line 2", "quotes"]);
    assert_refused(parse("1\n\"\"\n3\n"), &["line 2", "missing"]);
    assert_refused(parse("\"\"\n3\n"), &["line 1", "missing"]);
    assert_refused(parse("\u{ff11}\n3\n"), &["line 1", "not a number"]);
    assert_refused(parse("$1\n3 €\n"), &["line 2", "currency"]);
    assert_refused(parse(""), &["empty"]);
    assert_refused(parse(&"1,".repeat(1 << 20)), &["columns"]);
}

#[test]
fn idx_reads_plain_and_in_gzip() {
    let plain = idx(&[2, 3], &[0, 1, 2, 3, 4, 100]);
    assert_eq!(array::parse_idx(&plain).unwrap(), values().into_dyn());
    assert_eq!(array::parse_idx(&gzip(&plain)).unwrap(), values().into_dyn());
    let shorts = [0, 0, 0x0b, 1, 0, 0, 0, 2, 0x01, 0x02, 0xff, 0xfe];
    assert_eq!(array::parse_idx(&shorts).unwrap(), array![258.0, -2.0].into_dyn());
}

#[test]
fn headers_that_lie_are_refused() {
    assert_refused(array::parse_idx(&idx(&[60_000, 1000, 1000], &[0; 9])), &["cut short"]);
    assert_refused(array::parse_idx(&idx(&[u32::MAX; 4], &[])), &["too large"]);
    assert_refused(array::parse_idx(&idx(&[u32::MAX, 0], &[])), &["too large"]);
    assert_refused(array::parse_idx(&idx(&[2], &[0; 3])), &["more data"]);
    let mut bomb = gzip(&idx(&[1 << 30], &[]));
    bomb.extend(gzip(&[0; 1 << 20]).repeat(1 << 10));
    assert_refused(array::parse_idx(&bomb), &["200 to 1"]);

    let header = "{'descr': '<f8', 'fortran_order': False, 'shape': (99999, 99999), }";
    let npy = [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes()].concat();
    assert_refused(array::parse_npy(&npy), &["cut short"]);
    assert_refused(array::parse_npy(b"\x93NUMPY\x02\x00\xff\xff\xff\xff"), &["header"]);

    let mut sound = fs::read(fixture("i16.wav")).unwrap();
    sound[40..44].copy_from_slice(&(1u32 << 31).to_le_bytes());
    assert_refused(wav::parse(&sound), &["cut short"]);

    let mut png = fs::read(fixture("alpha.png")).unwrap();
    png[16..24].copy_from_slice(&[10_000u32.to_be_bytes(); 2].concat());
    let checksum = crc32fast::hash(&png[12..29]);
    png[29..33].copy_from_slice(&checksum.to_be_bytes());
    assert_refused(image::parse(&png), &["10000x10000"]);

    let mut jpeg = fs::read(fixture("turned.jpg")).unwrap();
    let frame = jpeg.windows(2).position(|marker| marker == [0xff, 0xc0]).unwrap();
    jpeg[frame + 5..frame + 9].copy_from_slice(&[3000u16.to_be_bytes(); 2].concat());
    assert_refused(image::parse(&jpeg), &["3000x3000"]);
}

#[test]
fn files_cut_anywhere_are_refused() {
    let check = |bytes: Vec<u8>, accepts: fn(&[u8]) -> bool| {
        assert!(accepts(&bytes));
        (0..bytes.len()).for_each(|len| assert!(!accepts(&bytes[..len]), "{len} of {bytes:?}"));
    };
    let read = |name| fs::read(fixture(name)).unwrap();
    check(read("f4.npy"), |bytes| array::parse_npy(bytes).is_ok());
    check(gzip(&idx(&[3], &[1, 2, 3])), |bytes| array::parse_idx(bytes).is_ok());
    check(read("turned.jpg"), |bytes| image::parse(bytes).is_ok());
    check(read("i16.wav"), |bytes| wav::parse(bytes).is_ok());
}

#[test]
fn images_keep_their_colours_depth_and_opacity() {
    let folder = Folder::new();
    let read = |name| {
        let first = image::read(fixture(name)).unwrap();
        image::write(folder.path(name), &first).unwrap();
        assert_eq!(image::read(folder.path(name)).unwrap(), first);
        first
    };
    let colours = array![[[1.0, 0.0]], [[0.0, 0.2]], [[0.0, 0.4]]];
    let (clear, wide) = (read("alpha.png"), read("grey16.png"));
    assert_eq!((&clear.planes, &clear.alpha), (&colours, &Some(array![[1.0, 0.0]])));
    assert_eq!(read("palette.png").planes, colours);
    assert_eq!((wide.planes, wide.depth), (array![[[1.0 / 65535.0, 1.0]]], image::Depth::Sixteen));
}

#[test]
fn a_jpeg_is_turned_upright_and_written_on_white() {
    let mut photo = image::read(fixture("turned.jpg")).unwrap();
    assert_eq!(photo.planes.dim(), (1, 16, 8));
    assert!(photo.planes.slice(s![0, ..8, ..]).iter().all(|&level| level > 0.98));
    assert!(photo.planes.slice(s![0, 8.., ..]).iter().all(|&level| level < 0.02));
    let folder = Folder::new();
    photo.alpha = Some(Array2::zeros((16, 8)));
    image::write(folder.path("clear.jpg"), &photo).unwrap();
    assert!(
        image::read(folder.path("clear.jpg")).unwrap().planes.iter().all(|&level| level > 0.98)
    );
}

#[test]
fn sound_keeps_its_rate_and_depth_and_clips() {
    let folder = Folder::new();
    for name in ["u8.wav", "i16.wav", "i32.wav", "f32.wav", "f64.wav"] {
        let sound = wav::read(fixture(name)).unwrap();
        assert_eq!(sound.samples, array![[0.0, 0.5, -0.5], [-1.0, 0.25, 0.75]], "{name}");
        assert_eq!(sound.rate, 8000);
        wav::write(folder.path(name), &sound).unwrap();
        assert_eq!(wav::read(folder.path(name)).unwrap(), sound);
    }
    let loud = wav::Sound { samples: array![[2.0, -2.0]], rate: 1, depth: wav::Depth::Int24 };
    wav::write(folder.path("loud.wav"), &loud).unwrap();
    let clipped = wav::read(folder.path("loud.wav")).unwrap().samples;
    assert_eq!(clipped, array![[8_388_607.0 / 8_388_608.0, -1.0]]);
}

#[test]
fn sound_with_an_odd_chunk_or_from_a_pipe_reads_like_a_clean_file() {
    let clean = fs::read(fixture("i16.wav")).unwrap();
    let mut tagged = [&clean[..36], b"LIST\x05\0\0\0INFOx\0", &clean[36..]].concat();
    tagged[4] += 14;
    let mut piped = clean.clone();
    piped[4..8].fill(0xff);
    piped[40..44].fill(0xff);
    for bytes in [tagged, piped] {
        assert_eq!(wav::parse(&bytes).unwrap(), wav::parse(&clean).unwrap());
    }
}

#[test]
fn a_colour_profile_stays_with_its_pixels() {
    let (folder, mut picture) = (Folder::new(), image::Image::new(Array3::zeros((3, 2, 2))));
    for (space, is_kept) in [(b"RGB ", true), (b"CMYK", false)] {
        picture.colour_profile = Some([&[7; 16][..], space, &[7; 120]].concat());
        for name in ["a.png", "a.jpg"] {
            image::write(folder.path(name), &picture).unwrap();
            let found = image::read(folder.path(name)).unwrap().colour_profile;
            assert_eq!(found, picture.colour_profile.clone().filter(|_| is_kept), "{name}");
        }
    }
}

#[test]
fn a_failed_write_leaves_the_earlier_file_and_nothing_else() {
    let folder = Folder::new();
    let path = folder.write("model", "earlier");
    let failure = replace(&path, |out| {
        out.write_all(&[0; 1 << 18])?;
        Err(Error::Io(std::io::ErrorKind::StorageFull.into()))
    });
    assert_refused(failure, &["model"]);
    check_writable(&path).unwrap();
    assert_eq!(fs::read(&path).unwrap(), b"earlier");
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 1);
    assert_refused(check_writable(path.join("below")), &["below"]);
}
