//! `convlane cpu`, `convlane matmul` and `convlane bench`.

use crate::command::{json, text};
use crate::files::Folder;
use convlane::Backend;
use convlane::formats::array;
use convlane::ndarray::{Array3, array};
use serde_json::{Value, json};

fn column(rows: &[Value], key: &str) -> Value {
    rows.iter().map(|row| row[key].clone()).collect()
}

#[test]
fn cpu_names_the_backend_in_use() {
    let folder = Folder::new();
    let cpu = &json(&folder, "cpu").unwrap()[0];
    assert_eq!(cpu["backend"], Backend::detect().name());
    assert_eq!(cpu["available"][0], cpu["backend"]);
    assert_eq!(json(&folder, "cpu --backend loops").unwrap()[0]["backend"], "loops");
    let foreign = Backend::ALL.iter().find(|backend| !backend.is_available()).unwrap();
    let message = text(&folder, &format!("cpu --backend {foreign}")).unwrap_err();
    assert!(message.contains(&format!("cannot run the {foreign} backend")), "{message}");
}

fn factors() -> Folder {
    let folder = Folder::new();
    folder.write("a.csv", "1,2,3\n4,5,6\n");
    folder.write("b.csv", "1,0\n2,1\n-1,4\n");
    folder.write("row.csv", "1,1,2\n");
    folder.write("column.csv", "3\n4\n5\n");
    folder.write("pair.csv", "1,2\n");
    array::write(folder.path("row.npy"), array![1., 1., 2.].view().into_dyn()).unwrap();
    array::write(folder.path("cube.npy"), Array3::ones([2, 2, 2]).view().into_dyn()).unwrap();
    folder
}

#[test]
fn matmul_multiplies_matrices_and_vectors() {
    let folder = factors();
    for (files, expected) in [
        ("a.csv b.csv", json!([[2., 14.], [8., 29.]])),
        ("a.csv column.csv", json!([[26.], [62.]])),
        ("a.csv row.csv", json!([9., 21.])),
        ("row.npy b.csv", json!([1., 9.])),
        ("row.npy row.npy", json!(6.)),
        ("column.csv pair.csv", json!([[3., 6.], [4., 8.], [5., 10.]])),
        ("column.csv row.csv", json!([[3., 3., 6.], [4., 4., 8.], [5., 5., 10.]])),
    ] {
        let lines = json(&folder, &format!("matmul {files}")).unwrap();
        assert_eq!(lines[0]["values"], expected, "{files}");
    }
    text(&folder, "matmul a.csv b.csv -o c.npy").unwrap();
    assert_eq!(array::read_matrix(folder.path("c.npy")).unwrap(), array![[2., 14.], [8., 29.]]);
}

#[test]
fn failures_name_their_cause() {
    let folder = factors();
    for (arguments, cause) in [
        ("matmul a.csv a.csv", "a.csv and a.csv: cannot multiply 2x3 by 2x3"),
        ("matmul cube.npy a.csv", "cube.npy: a factor must be a matrix or a vector"),
        ("matmul a.csv absent.csv", "absent.csv"),
        ("bench gemm", "give a size, or --sweep"),
        ("bench gemm 4x4", "expected 3 sizes"),
        ("bench gemm 4x0x4", "at least 1"),
        ("bench gemm 9999999x9999999x1", "limit"),
        ("bench dot 18446744073709551615", "limit"),
        ("bench dot 8 --seconds nan", "--seconds"),
        ("bench dot 8 --report absent/r.html", "absent"),
    ] {
        let message = text(&folder, arguments).unwrap_err();
        assert!(message.contains(cause), "{arguments}: {message}");
    }
}

#[test]
fn bench_has_a_correct_row_for_the_loops_and_each_backend() {
    let folder = Folder::new();
    let mut backends = json(&folder, "cpu").unwrap()[0]["available"].as_array().unwrap().clone();
    backends.reverse();
    backends.insert(1, json!("autovec"));
    for (form, flops) in [("gemm 9x20x33", 11880.0), ("dot 100", 200.0), ("norm 100", 200.0)] {
        let rows = json(&folder, &format!("bench {form} --seconds 0")).unwrap();
        assert_eq!(column(&rows, "backend"), json!(backends));
        for row in rows {
            let number = |key: &str| row[key].as_f64().unwrap();
            assert!(number("error") < 1e-4, "{row}");
            assert!((number("gflops") * 1e9 * number("seconds") / flops - 1.0).abs() < 1e-9);
        }
    }
}

#[test]
fn a_sweep_of_one_backend_ends_at_the_given_size_and_is_charted() {
    let folder = Folder::new();
    let arguments = "bench gemm 10x10x10 --sweep --backend portable --seconds 0 --report r.html";
    let rows = json(&folder, arguments).unwrap();
    assert_eq!(column(&rows, "shape"), json!(["4x4x4", "8x8x8", "10x10x10"]));
    assert_eq!(column(&rows, "backend"), json!(["portable", "portable", "portable"]));
    let page = std::fs::read_to_string(folder.path("r.html")).unwrap();
    assert!(page.contains("<svg") && page.contains("gemm 8x8x8"));
}

#[test]
fn every_stop_of_the_tour_runs() {
    let tour = text(&Folder::new(), "bench --backend auto --seconds 0").unwrap();
    assert!(tour.contains("gemm 256x256x256") && tour.contains("GFLOP/s"), "{tour}");
}
