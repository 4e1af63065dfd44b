//! The constants of a crate: its shapes, scales, labels, and what its self-test expects.

use super::Firmware;
use super::memory::Place;
use crate::data::Scaling;
use crate::graph::{Kind, Program, Value};
use crate::{Engine, Error, Result};
use convlane_kernels::firmware::test_pattern;
use std::fmt::Debug;

/// The most outputs that the self-test compares, so that it takes little flash.
const MOST_EXPECTED: usize = 256;

pub(super) fn rust_type(kind: Kind) -> &'static str {
    match kind {
        Kind::F32 => "f32",
        Kind::U8 => "u8",
        _ => "i8",
    }
}

/// `Debug` makes a literal of a number, a list or a text, and escapes whatever the text holds.
pub(super) fn public(doc: &str, name: &str, kind: &str, value: impl Debug) -> String {
    format!("/// {doc}\npub const {name}: {kind} = {value:?};\n")
}

pub(super) fn private(name: &str, kind: &str, value: impl Debug) -> String {
    format!("const {name}: {kind} = {value:?};\n")
}

fn array<T: Debug>(doc: &str, name: &str, element: &str, values: &[T]) -> String {
    public(doc, name, &format!("[{element}; {}]", values.len()), values)
}

impl Firmware {
    pub(super) fn labels(&self) -> &[String] {
        self.preprocessing.as_ref().and_then(|all| all.schema.classes()).unwrap_or_default()
    }

    pub(super) fn constants(&self) -> Result<String> {
        let (input, output) = (self.graph.input(), self.graph.output());
        let mut text = self.end("Input", input, 0) + &self.end("Output", output, 1);
        let scalings = self.preprocessing.as_ref().map(|all| [&all.inputs, &all.targets]);
        let identity = &Scaling { scale: vec![1.0], offset: vec![0.0] };
        let roles = [
            ("NORMALIZATION", "a raw value, for each index of its first axis"),
            ("TARGET", "a target value"),
        ];
        for (scaling, (name, of)) in scalings.unwrap_or([identity; 2]).into_iter().zip(roles) {
            let Scaling { scale, offset } =
                if scaling.scale.is_empty() { identity } else { scaling };
            text += &array(
                &format!("What the network wants {of} multiplied by."),
                &format!("{name}_SCALES"),
                "f32",
                scale,
            );
            text += &array("What is added after that.", &format!("{name}_OFFSETS"), "f32", offset);
        }
        text += &array("The classes, if the model names any.", "LABELS", "&str", self.labels());
        text += &public("The size of an [`Arena`].", "ARENA_BYTES", "usize", self.arena_bytes());
        text += &public(
            "The size of the packed weights.",
            "WEIGHT_BYTES",
            "usize",
            self.weight_bytes(),
        );
        text += &private("BACKEND", "Backend", self.target.backend());
        text += &private("THRESHOLD", "f32", self.threshold);
        text += &self.expectations()?;
        let (encode, pattern) = match input.kind {
            Kind::F32 => ("value".into(), "f32::from(byte) / 64.0"),
            Kind::U8 => (
                format!("{:?}.quantize(value) as u8 ^ 128", input.quantization()?),
                "byte as u8 ^ 128",
            ),
            _ => (format!("{:?}.quantize(value)", input.quantization()?), "byte"),
        };
        let decode = match output.kind {
            Kind::F32 => "element",
            _ => "OUTPUT_SCALE * (f32::from(element) - OUTPUT_ZERO_POINT as f32)",
        };
        Ok(format!(
            "{text}\nfn encode(value: f32) -> Input {{\n    {encode}\n}}\n\n\
             fn decode(element: Output) -> f32 {{\n    {decode}\n}}\n\n\
             fn test_input(byte: i8) -> Input {{\n    {pattern}\n}}\n"
        ))
    }

    fn end(&self, title: &str, value: &Value, side: usize) -> String {
        let (lower, name) =
            (title.to_lowercase(), |suffix| format!("{}_{suffix}", title.to_uppercase()));
        let mut text = format!(
            "/// An element of the {lower}.\npub type {title} = {};\n",
            rust_type(value.kind)
        );
        text +=
            &array(&format!("The {lower}'s sides."), &name("SHAPE"), "usize", value.sample_shape());
        text += &public("Its elements.", &name("LEN"), "usize", value.elements());
        if let Some(scale) = value.scales.first().filter(|_| value.kind != Kind::F32) {
            text += &public(
                "An element `q` stands for `scale * (q - zero_point)`.",
                &name("SCALE"),
                "f32",
                scale,
            );
            text +=
                &public("The element that means 0.", &name("ZERO_POINT"), "i32", value.zero_point);
        }
        let (Place::Arena(words) | Place::Flash(words)) =
            &self.memory.places[self.memory.calls.ends[side]];
        text + &private(&name("AT"), "usize", words.start)
    }

    /// The host's output for the test pattern, and how far the device's may be from it.
    fn expectations(&self) -> Result<String> {
        let (graph, output) = (&self.graph, self.graph.output());
        let pattern = (0..graph.input().elements()).map(|at| f32::from(test_pattern(at)));
        let inputs = Vec::from_iter(pattern.map(|byte| match graph.input().kind {
            Kind::F32 => byte / 64.0,
            Kind::U8 => byte + 128.0,
            _ => byte,
        }));
        let mut outputs = vec![0.0; output.elements()];
        Program::new(&Engine::default(), graph)?.run_elements(&inputs, &mut outputs)?;
        if !crate::model::all_finite(&outputs) {
            return Err(Error::invalid("the model overflows on its self-test's input"));
        }
        let values = graph.nodes().iter().flat_map(|node| [node.inputs[0], node.output]);
        let is_exact = values.map(|value| graph.values()[value].kind).all(|kind| kind != Kind::F32);
        // Sums of floats differ with their order, which may then move a byte.
        let tolerance = match output.kind {
            _ if is_exact => 0.0,
            Kind::F32 => 1e-3 * outputs.iter().fold(1e-2, |largest, x| x.abs().max(largest)),
            _ => 2.0,
        };
        let stride = outputs.len().div_ceil(MOST_EXPECTED);
        let expected = Vec::from_iter(outputs.into_iter().step_by(stride));
        Ok(private("EXPECTED", &format!("[f32; {}]", expected.len()), expected)
            + &private("EXPECTED_STRIDE", "usize", stride)
            + &private("TOLERANCE", "f32", tolerance))
    }
}
