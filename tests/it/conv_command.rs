//! `convlane conv` and `convlane bench conv`.

use crate::command::json as run;
use crate::files::Folder;
use convlane::formats::{array, image};
use convlane::ndarray::Array4;
use serde_json::json;

fn arrays() -> Folder {
    let folder = Folder::new();
    folder.write("image.csv", "1,2,3\n4,5,6\n7,8,9\n");
    folder.write("kernel.csv", "1,0\n0,-1\n");
    folder.write("row.csv", "1,2\n");
    folder.write("column.csv", "1\n2\n");
    folder.write("signal.csv", "3,1,4,2\n");
    folder.write("ragged.csv", "1,2\n3\n");
    array::write(folder.path("batch.npy"), Array4::ones([1, 2, 3, 3]).view().into_dyn()).unwrap();
    array::write(folder.path("weights.npy"), Array4::ones([2, 1, 2, 2]).view().into_dyn()).unwrap();
    folder
}

#[test]
fn flags_reach_the_convolution() {
    let folder = arrays();
    for (arguments, expected) in [
        ("image.csv kernel.csv --algorithm winograd2", json!([[-4., -4.], [-4., -4.]])),
        ("image.csv kernel.csv --flip --dilation 2", json!([[8.]])),
        ("image.csv row.csv --stride 2,1", json!([[5., 8.], [23., 26.]])),
        ("image.csv column.csv", json!([[9., 12., 15.], [18., 21., 24.]])),
        ("signal.csv row.csv --padding causal --algorithm toeplitz", json!([6., 5., 9., 8.])),
        ("signal.csv row.csv --padding 0,0,0,1", json!([5., 9., 8., 2.])),
        ("row.csv row.csv --transpose --stride 2 --output-padding 1", json!([1., 2., 2., 4., 0.])),
        ("batch.npy weights.npy --groups 2 --stride 2 --bias row.csv", json!([[[[5.]], [[6.]]]])),
    ] {
        assert_eq!(
            run(&folder, &format!("conv {arguments}")).unwrap()[0]["values"],
            expected,
            "{arguments}"
        );
    }
}

#[test]
fn the_matrix_is_shown_before_the_product() {
    let folder = arrays();
    let lines = run(&folder, "conv signal.csv row.csv --show-matrix --save-matrix m.png").unwrap();
    assert_eq!(lines[0]["matrix"], json!([[1., 2., 0., 0.], [0., 1., 2., 0.], [0., 0., 1., 2.]]));
    assert_eq!(lines[1]["values"], json!([5., 9., 8.]));
    assert_eq!(
        image::read(folder.path("m.png")).unwrap().planes.dim(),
        (3, 3 * 24 + 1, 4 * 24 + 1)
    );
    let lines = run(&folder, "conv signal.csv row.csv --show-matrix --algorithm im2col").unwrap();
    assert_eq!(lines[0]["matrix"], json!([[3., 1., 4.], [1., 4., 2.]]));
}

#[test]
fn failures_name_their_cause() {
    let folder = arrays();
    for (arguments, cause) in [
        ("kernel.csv image.csv", "kernel.csv and image.csv: input [2, 2] and kernel [3, 3]"),
        ("batch.npy weights.npy", "the input has 2 channels but the kernel takes 1"),
        ("image.csv kernel.csv --stride 0", "the stride must be at least 1"),
        ("ragged.csv kernel.csv", "line 2"),
        ("signal.csv row.csv --stride 1,2", "takes N, not H,W"),
        ("signal.csv row.csv --padding 0,2", "takes N, not H,W"),
        ("signal.csv row.csv --algorithm winograd", "winograd does not apply"),
        ("image.csv kernel.csv --padding 9000 --show-matrix", "above the limit"),
    ] {
        let message = run(&folder, &format!("conv {arguments}")).unwrap_err();
        assert!(message.contains(cause), "{arguments}: {message}");
    }
}

#[test]
fn bench_compares_backends_and_algorithms_with_f64() {
    let layer = "bench conv --input 2x4x9x8 --kernel 6x2x3x2 --groups 2 --stride 2,1 --padding 1 --seconds 0";
    for (flags, fewest_rows) in [
        ("--algorithm direct", 3),
        ("--algorithm all --flip --channels-last --activation relu", 7),
        ("--algorithm all --pass input-gradient --flip", 7),
        ("--algorithm direct,im2col --pass weight-gradient --flip", 2),
    ] {
        let rows = run(&Folder::new(), &format!("{layer} {flags}")).unwrap();
        assert!(rows.len() >= fewest_rows, "{flags}: {rows:?}");
        assert!(rows.iter().all(|row| row["error"].as_f64().unwrap() < 1e-5), "{flags}: {rows:?}");
    }
}
