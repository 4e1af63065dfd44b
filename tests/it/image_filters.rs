//! Image filters, and how their results are made fit to look at.

use crate::signals::{assert_close, engines};
use convlane::Engine;
use convlane::filter::{Border, Effect, Kernel, filter, filter_into};
use convlane::ndarray::{Array2, Array3, array, s};

fn render(name: &str, planes: &Array3<f32>, opacity: Option<&Array2<f32>>) -> Array3<f32> {
    let (effect, opacity) = (name.parse::<Effect>().unwrap(), opacity.map(|plane| plane.view()));
    effect.render(&Engine::default(), planes.view(), opacity, Border::Reflect).unwrap()
}

#[test]
fn the_textbook_laplacian() {
    let patch = array![[21., 19., 17.], [71., 76., 73.], [153., 164., 164.]];
    for engine in engines() {
        assert_eq!(
            filter(&engine, patch.view(), &Kernel::laplacian(), Border::Zero).unwrap()[[1, 1]],
            -74.
        );
    }
}

#[test]
fn each_diagonal_kernel_finds_its_own_edge_and_not_the_other() {
    let upper_right = array![[0., 1., 1.], [0., 0., 1.], [0., 0., 0.]];
    for (kernel, expected) in [(Kernel::diagonal(), 4.), (Kernel::antidiagonal(), 0.)] {
        let found = filter(&Engine::default(), upper_right.view(), &kernel, Border::Zero).unwrap();
        assert_eq!(found[[1, 1]], expected);
    }
}

#[test]
fn only_a_column_times_a_row_runs_as_two_passes() {
    let mut weights = Kernel::gaussian(1.0).unwrap().weights();
    let kernel = Kernel::new(weights.view()).unwrap();
    assert!(kernel.is_two_pass());
    assert_close(kernel.weights().view(), weights.as_slice().unwrap(), 1e-7);
    weights[[0, 0]] *= 1.001;
    assert!(!Kernel::new(weights.view()).unwrap().is_two_pass());
    assert!(!Kernel::new(Array2::zeros((5, 5)).view()).unwrap().is_two_pass());
    assert!(Kernel::new(Array2::zeros((0, 5)).view()).is_err());
}

#[test]
fn strided_views_give_the_same_result() {
    let (engine, kernel) = (Engine::default(), Kernel::sobel_x());
    let pixels =
        Array3::from_shape_fn((9, 20, 3), |(y, x, colour)| (y * x * x % 7 + colour) as f32);
    let (planes, mut output) = (pixels.view().permuted_axes([2, 0, 1]), Array3::zeros((9, 20, 3)));
    filter_into(
        &engine,
        planes,
        &kernel,
        Border::Mirror,
        output.view_mut().permuted_axes([2, 0, 1]),
    )
    .unwrap();
    let green = pixels.slice(s![.., .., 1]).to_owned();
    assert_eq!(
        output.slice(s![.., .., 1]),
        filter(&engine, green.view(), &kernel, Border::Mirror).unwrap()
    );
    assert!(filter(&engine, green.row(0), &kernel, Border::Zero).is_err());
}

#[test]
fn edges_of_both_signs_show_and_a_flat_picture_has_none() {
    let bar = array![[[0.2, 0.2, 0.3, 0.3, 0.2, 0.2]]];
    assert_close(render("sobel-x", &bar, None).view(), &[0.5, 1., 1., 0., 0., 0.5], 1e-5);
    assert_close(render("sobel", &bar, None).view(), &[0., 1., 1., 1., 1., 0.], 1e-5);
    assert_close(render("contrast", &bar, None).view(), &[0., 0., 1., 1., 0., 0.], 0.);
    for level in 0..=255 {
        let flat = Array3::from_elem((1, 1, 1), level as f32 / 255.);
        for (name, expected) in [("laplacian", 0.5), ("prewitt", 0.), ("contrast", flat[[0; 3]])] {
            assert_close(render(name, &flat, None).view(), &[expected], 1e-5);
        }
    }
}

#[test]
fn a_hidden_colour_does_not_bleed_into_a_blur() {
    let blurred = render("box", &array![[[0.25, 0.25, 1., 1.]]], Some(&array![[1., 0.5, 0., 0.]]));
    assert_close(blurred.slice(s![0, 0, ..2]), &[0.25; 2], 1e-6);
}

#[test]
fn hidden_colours_change_nothing_that_is_seen() {
    let opacity = array![[0., 1., 1., 1., 1., 0.]];
    for (name, expected) in [
        ("sharpen", [0.4, 0.3, 0.6, 0.5]),
        ("contrast", [0., 0., 1., 1.]),
        ("sobel", [0., 1., 1., 0.]),
        ("laplacian", [0.5, 0., 1., 0.5]),
    ] {
        for hidden in [0., 1.] {
            let picture =
                render(name, &array![[[hidden, 0.4, 0.4, 0.5, 0.5, hidden]]], Some(&opacity));
            assert_close(picture.slice(s![0, 0, 1..5]), &expected, 1e-5);
        }
    }
}

#[test]
fn bad_names_say_what_would_do() {
    for (name, hint) in
        [("blur", "gaussian"), ("box:0", "8191"), ("box:x", "whole"), ("gaussian:nan", "sigma")]
    {
        let message = name.parse::<Effect>().unwrap_err().to_string();
        assert!(message.contains(hint), "{message}");
    }
}
