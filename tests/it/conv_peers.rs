//! Convolutions, transposed ones and gradients against what PyTorch and SciPy computed.

use crate::conv::{assert_everywhere, engines};
use convlane::conv::{self, Algorithm, Layout, Padding, Settings};
use convlane::ndarray::ArrayD;
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(untagged)]
enum Zeros {
    Named(String),
    Sides(Vec<[usize; 2]>),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Case {
    kind: String,
    input: Vec<usize>,
    weights: Vec<usize>,
    shape: Vec<usize>,
    groups: Option<usize>,
    stride: Vec<usize>,
    dilation: Vec<usize>,
    padding: Option<Zeros>,
    output_padding: Vec<usize>,
    flip: bool,
    y: Vec<f32>,
    dx: Vec<f32>,
    dw: Vec<f32>,
    db: Vec<f32>,
}

fn pair<T: Copy>(values: &[T], default: T) -> [T; 2] {
    [values.first(), values.last()].map(|value| value.copied().unwrap_or(default))
}

/// The operands of `make.py`.
fn pattern(shape: &[usize], seed: usize) -> ArrayD<f32> {
    let value = |index: usize| ((index * index + seed * index + seed) % 101 % 9) as f32 - 4.0;
    array(shape, &(0..shape.iter().product()).map(value).collect::<Vec<_>>())
}

fn array(shape: &[usize], values: &[f32]) -> ArrayD<f32> {
    ArrayD::from_shape_vec(shape, values.to_vec()).unwrap()
}

impl Case {
    fn settings(&self, layout: Layout) -> Settings {
        Settings {
            stride: pair(&self.stride, 1),
            dilation: pair(&self.dilation, 1),
            output_padding: pair(&self.output_padding, 0),
            groups: self.groups.unwrap_or(1),
            padding: match self.padding.as_ref().unwrap() {
                Zeros::Named(name) => name.parse().unwrap(),
                Zeros::Sides(sides) => Padding::Explicit(pair(sides, [0, 0])),
            },
            flip: self.flip,
            layout,
            ..Settings::default()
        }
    }

    fn check(&self, layout: Layout) {
        let (settings, rank) = (self.settings(layout), self.input.len());
        let arranged = |array: ArrayD<f32>| match layout {
            Layout::Nhwc if rank > 2 => {
                array.permuted_axes([0].into_iter().chain(2..rank).chain([1]).collect::<Vec<_>>())
            }
            _ => array,
        };
        let (x, w) = (arranged(pattern(&self.input, 1)), pattern(&self.weights, 2));
        let bias = (rank > 2).then(|| pattern(&self.shape[1..2], 3));
        let compute = if self.kind == "transposed" { conv::conv_transpose } else { conv::conv };
        assert_everywhere(settings, &arranged(array(&self.shape, &self.y)), |engine, settings| {
            compute(
                engine,
                x.view(),
                w.view(),
                bias.as_ref().and_then(|bias| bias.as_slice()),
                settings,
            )
        });
        if self.kind != "layer" {
            return;
        }
        let dy = arranged(pattern(&self.shape, 4));
        assert_everywhere(settings, &arranged(array(&self.input, &self.dx)), |engine, settings| {
            conv::input_gradient(engine, x.shape(), w.view(), dy.view(), settings)
        });
        for engine in engines() {
            for algorithm in [Algorithm::Direct, Algorithm::Im2col] {
                let dw = conv::weight_gradient(
                    &engine,
                    x.view(),
                    w.shape(),
                    dy.view(),
                    &Settings { algorithm, ..settings },
                );
                assert_eq!(
                    dw.unwrap(),
                    array(&self.weights, &self.dw),
                    "{algorithm} with {settings:?}"
                );
            }
            assert_eq!(conv::bias_gradient(&engine, dy.view(), layout).unwrap().to_vec(), self.db);
        }
    }
}

#[test]
fn random_geometries_agree_with_pytorch_and_scipy() {
    let lines: Vec<_> = include_str!("../fixtures/conv/cases.jsonl").lines().collect();
    assert!(lines.len() > 100);
    for line in lines {
        let case: Case = serde_json::from_str(line).unwrap();
        case.check(Layout::Nchw);
        case.check(Layout::Nhwc);
    }
}
