//! `convlane toeplitz` and `convlane filter`.

use crate::command::{json, text};
use crate::files::Folder;
use convlane::formats::{array, image, wav};
use convlane::ndarray::{Array2, array};
use serde_json::json;

fn inputs() -> Folder {
    let folder = Folder::new();
    for (name, values) in [
        ("c", "1,2,3"),
        ("r", "1,4,5"),
        ("x", "1,0,-1"),
        ("swap", "0,1"),
        ("pair", "5,7"),
        ("ones", "1,1"),
    ] {
        folder.write(&format!("{name}.csv"), values);
    }
    let bar = image::Image::new(array![[[0.2, 0.2, 0.4, 0.4, 0.2, 0.2]]]);
    image::write(folder.path("bar.png"), &bar).unwrap();
    let samples = array![[0.25, 0.0, 0.0, 0.125]];
    let click = wav::Sound { samples, rate: 8000, depth: wav::Depth::Int16 };
    wav::write(folder.path("click.wav"), &click).unwrap();
    folder
}

#[test]
fn toeplitz_multiplies_and_solves() {
    let folder = inputs();
    for (arguments, expected) in [
        ("c.csv x.csv", json!([-2., 0., 2.])),
        ("c.csv x.csv --row r.csv", json!([-4., -2., 2.])),
        ("c.csv x.csv --circulant", json!([-1., -1., 2.])),
        ("c.csv x.csv --hankel", json!([-2., 2., 3.])),
        ("swap.csv pair.csv --solve", json!([7., 5.])),
    ] {
        let lines = json(&folder, &format!("toeplitz {arguments}")).unwrap();
        assert_eq!(lines[0]["values"], expected, "{arguments}");
    }
}

#[test]
fn an_edge_shows_in_a_picture_and_keeps_its_sign_in_an_array() {
    let folder = inputs();
    text(&folder, "filter bar.png --kernel sobel-x -o edges.png").unwrap();
    let levels = image::read(folder.path("edges.png")).unwrap().planes.mapv(|v| (2.0 * v).round());
    assert_eq!(levels, array![[[1., 2., 2., 0., 0., 1.]]]);
    text(&folder, "filter bar.png --kernel sobel-x --border zero -o edges.npy").unwrap();
    let response = array::read_matrix(folder.path("edges.npy")).unwrap();
    assert_eq!(response.mapv(|v| (10.0 * v).round()), array![[4., 4., 4., -4., -4., -4.]]);
}

#[test]
fn a_sound_keeps_its_length_and_depth_unless_it_rings_on_or_would_clip() {
    let folder = inputs();
    let filtered = |flags: &str| -> (Array2<f32>, wav::Depth) {
        text(&folder, &format!("filter click.wav -o out.wav --kernel {flags}")).unwrap();
        let sound = wav::read(folder.path("out.wav")).unwrap();
        (sound.samples, sound.depth)
    };
    assert_eq!(filtered("c.csv"), (array![[0.25, 0.5, 0.75, 0.125]], wav::Depth::Int16));
    assert_eq!(filtered("c.csv --tail").0, array![[0.25, 0.5, 0.75, 0.125, 0.25, 0.375]]);
    assert_eq!(filtered("pair.csv"), (array![[1.25, 1.75, 0., 0.625]], wav::Depth::Float32));
}

#[test]
fn failures_name_the_file_and_the_cause() {
    let folder = inputs();
    for (arguments, cause) in [
        ("toeplitz c.csv pair.csv", "pair.csv"),
        ("toeplitz ones.csv pair.csv --solve", "singular"),
        ("filter c.csv --kernel box -o out.png", "c.csv"),
        ("filter bar.png --kernel box --tail -o out.png", "only for sound"),
        ("filter click.wav --kernel box --border zero -o out.wav", "only for images"),
        ("filter click.wav --kernel sobel -o out.wav", "only for images"),
    ] {
        let message = text(&folder, arguments).unwrap_err();
        assert!(message.contains(cause), "{arguments}: {message}");
    }
}
