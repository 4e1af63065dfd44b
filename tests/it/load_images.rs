//! Data sets from arrays and from folders of images.

use crate::files::{Folder, assert_refused, fixture, gzip, idx};
use convlane::data::{self, Options, Samples, Source, Targets};
use convlane::formats::{array, image};
use convlane::ndarray::{Array3, ArrayD, array};
use std::path::Path;

fn load(path: impl AsRef<Path>) -> convlane::Result<Source> {
    data::load(path, &Options::default())
}

fn paint(path: impl AsRef<Path>, colour: &[f32], height: usize, width: usize) {
    let planes = Array3::from_shape_fn((colour.len(), height, width), |(c, ..)| colour[c]);
    image::write(path, &image::Image::new(planes)).unwrap();
}

#[test]
fn an_idx_folder_brings_its_test_set() {
    let (folder, options) = (Folder::new(), Options::default());
    let images = folder.write("train-images-idx3-ubyte", idx(&[3, 1, 2], &[1, 2, 3, 4, 5, 6]));
    folder.write("train-images-idx3-ubyte.gz", "the packed copy is not opened");
    folder.write("train-labels-idx1-ubyte.gz", gzip(&idx(&[3], &[1, 0, 1])));
    folder.write("t10k-images.idx3-ubyte", idx(&[1, 1, 2], &[7, 8]));
    folder.write("t10k-labels.idx1-ubyte", idx(&[1], &[1]));
    let (train, test) = load(folder.path("")).unwrap().split(0.5, 0).unwrap();
    assert_eq!(train.samples(), &Samples::Bytes(vec![1, 2, 3, 4, 5, 6]));
    assert_eq!((train.shape(), test.targets()), (&[1, 1, 2][..], &Targets::Classes(vec![1])));
    let evaluated = train.schema().load_test(folder.path(""), &options).unwrap();
    assert_eq!(evaluated.samples(), &Samples::Bytes(vec![7, 8]));
    assert_eq!(load(images).unwrap().train.targets(), &Targets::Classes(vec![1, 0, 1]));

    folder.write("t10k-labels.idx1-ubyte", idx(&[1], &[5]));
    assert_refused(load(folder.path("")), &["t10k", "\"5\" is not among"]);
    folder.write("t10k-labels.idx1-ubyte", idx(&[2], &[0, 1]));
    assert_refused(load(folder.path("")), &["t10k", "1 samples but 2 labels"]);
}

#[test]
fn an_npz_file_may_have_its_channels_last_and_words_for_labels() {
    let test = load(fixture("channels_last.npz")).unwrap().test.unwrap();
    assert_eq!(test.schema().classes().unwrap(), ["cat", "dog", "émeu"]);
    assert_eq!((test.shape(), test.targets()), (&[3, 5, 2][..], &Targets::Classes(vec![1, 2])));
    let planar = (0..60).map(|at| 120 + at / 30 * 30 + at % 10 * 3 + at % 30 / 10);
    assert_eq!(test.samples(), &Samples::Bytes(planar.collect()));
    assert_refused(load(fixture("types.npz")), &["types.npz", "big_endian", "x_train"]);
}

#[test]
fn npy_files_find_their_labels() {
    let folder = Folder::new();
    let save = |name, values: ArrayD<f32>| array::write(folder.path(name), values.view()).unwrap();
    save("X.npy", array![[1.0, 0.5], [2.0, 1.5]].into_dyn());
    let alone = load(folder.path("X.npy")).unwrap().train;
    assert_eq!((alone.shape(), alone.targets()), (&[1][..], &Targets::Values(vec![0.5, 1.5])));
    save("y.npy", array![[0.0, 1.0], [1.0, 0.0]].into_dyn());
    let paired = load(folder.path("X.npy")).unwrap().train;
    assert_eq!((paired.shape(), paired.targets()), (&[2][..], &Targets::Classes(vec![1, 0])));

    let inputs = || paired.schema().load_inputs(folder.path("new.npy"), &Options::default());
    save("new.npy", array![3.0, 4.0].into_dyn());
    assert_eq!(inputs().unwrap().len(), 1);
    save("new.npy", array![[3.0, 4.0, 5.0]].into_dyn());
    assert_refused(inputs(), &["new.npy", "[1, 3]"]);
    save("new.npy", array![[3.0, f32::NAN]].into_dyn());
    assert_refused(inputs(), &["new.npy", "row 1, column 2"]);
}

#[test]
fn class_folders_mix_sizes_colours_and_strays() {
    let (folder, options) = (Folder::new(), Options::default());
    paint(folder.path("set/train/a.png"), &[0.2], 1, 2);
    paint(folder.path("set/car/old/b.BMP"), &[1.0, 0.0, 0.4], 7, 9);
    std::fs::copy(fixture("alpha.png"), folder.path("set/car/c.png")).unwrap();
    for stray in ["README.md", "car/notes.txt", "car/._c.png", ".git/x.png", "empty/.keep"] {
        folder.write(&format!("set/{stray}"), "stray");
    }
    let data = load(folder.path("set")).unwrap().train;
    assert_eq!(data.schema().classes().unwrap(), ["car", "train"]);
    assert_eq!((data.shape(), data.targets()), (&[3, 1, 2][..], &Targets::Classes(vec![0, 0, 1])));
    let pixels = [[255, 255, 0, 255, 0, 255], [255, 255, 0, 0, 102, 102], [51; 6]];
    assert_eq!(data.samples(), &Samples::Bytes(pixels.concat()));
    assert!(data.files()[1].ends_with("b.BMP") && data.notes()[0].contains("2 file(s)"));

    paint(folder.path("new.png"), &[1.0], 30, 20);
    let inputs = data.schema().load_inputs(folder.path("new.png"), &options).unwrap();
    assert_eq!(inputs.samples(), &Samples::Bytes(vec![255; 6]));
    folder.write("set/car/broken.jpg", "not an image");
    assert_refused(load(folder.path("set")), &["broken.jpg"]);
}

#[test]
fn test_folders_take_the_training_classes_and_size() {
    let folder = Folder::new();
    paint(folder.path("Train/10/a.png"), &[0.0], 2, 2);
    paint(folder.path("Train/9/a.png"), &[0.0], 2, 2);
    paint(folder.path("test/10/a.png"), &[0.2; 3], 5, 5);
    let test = load(folder.path("")).unwrap().test.unwrap();
    assert_eq!(test.samples(), &Samples::Bytes(vec![51; 4]));
    assert_eq!(test.targets(), &Targets::Classes(vec![1]));
}

#[test]
fn held_out_images_have_no_say_in_size_or_colour() {
    let folder = Folder::new();
    for at in 0..10 {
        paint(folder.path(&format!("{}/{at}.png", at % 2)), &[0.2], 70, 80);
    }
    let split = || load(folder.path("")).unwrap().split(0.2, 0).unwrap();
    let (before, test) = split();
    paint(&test.files()[test.indices()[0]], &[0.2; 3], 9, 9);
    assert_eq!(load(folder.path("")).unwrap().train.shape(), [3, 56, 64]);
    let (after, test) = split();
    assert_eq!([after.shape(), test.shape()], [[1, 70, 80]; 2]);
    assert_eq!((after.indices(), after.notes()), (before.indices(), before.notes()));
    assert!(after.samples() == before.samples());
}

#[test]
fn pixels_follow_the_range_of_training() {
    let (folder, options) = (Folder::new(), Options::default());
    let halves = ArrayD::from_elem(vec![1, 1, 1, 2], 0.5f32);
    paint(folder.path("new.png"), &[0.2], 1, 2);
    let unit = data::Dataset::unlabelled(halves.view()).unwrap();
    let inputs = unit.schema().load_inputs(folder.path("new.png"), &options).unwrap();
    assert_eq!(inputs.samples(), &Samples::Floats(vec![0.2; 2]));
    array::write(folder.path("new.npy"), halves.view()).unwrap();
    let bytes = data::Dataset::unlabelled(halves.mapv(|_| 200u8)).unwrap();
    assert_refused(bytes.schema().load_inputs(folder.path("new.npy"), &options), &["0 to 255"]);
}

#[cfg(feature = "cli")]
#[test]
fn the_embedded_sample_is_balanced_and_named() {
    let (train, test) = data::fashion_sample().unwrap().split(0.5, 0).unwrap();
    assert_eq!((train.len(), test.len(), test.shape()), (3400, 1000, &[1, 28, 28][..]));
    let Targets::Classes(classes) = train.targets() else { panic!("the sample has classes") };
    assert!((0..10).all(|class| classes.iter().filter(|&&other| other == class).count() == 340));
    assert_eq!(train.schema().classes().unwrap()[classes[0] as usize], "Ankle boot");
    // Its classes have names, and those of the published files only numbers.
    let files = Path::new(env!("CARGO_MANIFEST_DIR")).join("assets/fashion-mnist");
    let read = train.schema().load_test(files, &Options::default()).unwrap();
    assert_eq!(read.targets(), test.targets());
}
