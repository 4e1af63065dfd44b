//! Data sets in memory: construction, splits and standardisation.

use convlane::data::{Dataset, Preprocessing, Samples, Targets};
use convlane::ndarray::{Array1, Array2, Array4, array, s};

#[test]
fn arrays_of_any_layout_become_rows() {
    let columns = array![[1.0f32, 2.0, 3.0], [4.0, 5.0, 6.0]];
    let data = Dataset::classification(columns.t(), [2, 0, 1]).unwrap();
    assert_eq!(data.samples(), &Samples::Floats(vec![1.0, 4.0, 2.0, 5.0, 3.0, 6.0]));
    assert_eq!((data.len(), data.shape(), data.outputs()), (3, &[2][..], 3));
    let middle = array![[1u8], [2], [3]].slice_move(s![1..2, ..]);
    assert_eq!(Dataset::unlabelled(middle).unwrap().samples(), &Samples::Bytes(vec![2]));
}

#[test]
fn unsound_arrays_are_refused() {
    let message = |result: convlane::Result<Dataset>| result.unwrap_err().to_string();
    let samples = array![[1.0, 2.0], [3.0, 4.0]];
    let labelled = |labels: &[i32]| Dataset::classification(samples.view(), labels.iter().copied());
    assert!(message(labelled(&[0])).contains("2 samples but 1 labels"));
    assert!(message(labelled(&[0, -1])).contains("not -1"));
    assert!(message(labelled(&[0, 1]).unwrap().reshape(&[3])).contains("[3]"));
    assert!(message(labelled(&[0, 1]).unwrap().select([2])).contains("no sample 2"));
    assert!(message(labelled(&[0, 1]).unwrap().with_class_names(["a"])).contains("2 classes"));
    assert!(message(Dataset::regression(samples, array![1.0, f64::NAN])).contains("row 2"));
    assert!(message(Dataset::unlabelled(array![[0.0, 1e300]])).contains("column 2"));
    assert!(message(Dataset::unlabelled(Array2::<u8>::zeros((0, 3)))).contains("no samples"));
}

#[test]
fn a_split_is_stratified_seeded_and_complete() {
    let labels: Vec<u32> = [vec![0; 70], vec![1; 20], vec![2; 10], vec![3]].concat();
    let data = Dataset::classification(Array1::<u8>::zeros(101), labels.clone()).unwrap();
    let (rest, held) = data.split(0.2, 1).unwrap();
    let count = |class| held.indices().iter().filter(|&&row| labels[row] == class).count();
    assert_eq!([0, 1, 2, 3].map(count), [14, 4, 2, 0]);
    let mut rows = [rest.indices(), held.indices()].concat();
    rows.sort_unstable();
    assert_eq!(rows, data.indices());
    assert_eq!(data.split(0.2, 1).unwrap().1.indices(), held.indices());
    assert_ne!(data.split(0.2, 2).unwrap().1.indices(), held.indices());
    let validation = rest.split(0.001, 1).unwrap().1;
    assert!(validation.len() == 1 && rest.indices().contains(&validation.indices()[0]));
    assert!(data.split(f64::NAN, 1).is_err() && validation.split(0.5, 1).is_err());
}

#[test]
fn scaling_sees_only_the_training_rows() {
    let samples = array![[1.0, 0.1, 1e6], [3.0, 0.1, 1e6 + 1.0], [102.0, 7.0, 1e6 + 2.0]];
    let data = Dataset::regression(samples, array![10.0, 30.0, -500.0]).unwrap();
    assert_eq!(data.targets(), &Targets::Values(vec![10.0, 30.0, -500.0]));
    let fitted = Preprocessing::fit(&data.select([0, 1]).unwrap()).unwrap();
    let expected = array![[-1.0, 0.0, -1.0], [1.0, 0.0, 1.0], [100.0, 0.0, 3.0]];
    assert_eq!(fitted.apply(&data).unwrap(), expected.into_dyn());
    let mut outputs = [-1.0, 0.0];
    fitted.restore(&mut outputs);
    assert_eq!(outputs, [10.0, 20.0]);
}

#[test]
fn pixels_are_standardised_by_channel() {
    let level = |(n, c, _, x): (usize, usize, usize, usize)| [[0, 254], [10, 14]][c][(n + x) % 2];
    let pixels = Array4::<u8>::from_shape_fn((2, 2, 300, 300), level);
    let data = Dataset::unlabelled(pixels).unwrap();
    let mut fitted = Preprocessing::fit(&data).unwrap();
    assert_eq!(fitted.inputs.scale, [1.0 / 127.0, 0.5]);
    assert_eq!(fitted.inputs.offset, [-1.0, -6.0]);
    fitted.inputs.offset.pop();
    assert!(fitted.apply(&data).is_err());
}
