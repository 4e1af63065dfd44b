//! Prints a graph's calls as the function `run`.

use super::memory::{Extras, Memory, Place};
use crate::Activation;
use crate::graph::lower::Step;
use crate::graph::{Float, Graph, Kernel, Kind};
use std::ops::Range;

/// `let [names] = buffers(arena, [ranges])?;`, or nothing if all the ranges are empty.
pub(super) fn borrow<'a>(
    arena: &str,
    parts: impl Iterator<Item = (&'a str, Range<usize>)>,
) -> String {
    let (names, ranges): (Vec<_>, Vec<_>) = parts.filter(|(_, range)| !range.is_empty()).unzip();
    match names.is_empty() {
        true => String::new(),
        false => format!("let [{}] = buffers({arena}, {ranges:?})?;\n", names.join(", ")),
    }
}

/// The lines of `body` after a first one, as a block.
pub(super) fn block(first: &str, body: &str) -> String {
    let lines = body.lines().map(|line| format!("    {line}\n"));
    format!("{first} {{\n{}}}\n", String::from_iter(lines))
}

pub(super) fn function(graph: &Graph, memory: &Memory) -> String {
    let mut body = String::new();
    for (step, extras) in memory.calls.steps.iter().zip(&memory.extras) {
        body += &format!("// Operator {}: {}\n", step.node, graph.nodes()[step.node].op.name());
        body += &call(graph, memory, step, extras);
    }
    block("fn run(arena: &mut [f32]) -> Result<()>", &(body + "Ok(())"))
}

fn call(graph: &Graph, memory: &Memory, step: &Step, extras: &Extras) -> String {
    let node = &graph.nodes()[step.node];
    let kinds = [node.inputs[0], node.output].map(|value| graph.values()[value].kind);
    let [first, second] = step.inputs;
    let mut parts = vec![("scratch", extras.scratch.clone())];
    // The expression for a buffer. Bytes are all `i8` here.
    let mut operand = |name, buffer: usize, kind: Kind| {
        let element = if kind == Kind::F32 { "f32" } else { "i8" };
        match memory.places[buffer].clone() {
            Place::Flash(bytes) => format!("WEIGHTS.get::<{element}>({bytes:?})"),
            Place::Arena(words) => {
                parts.push((name, words));
                let (len, shared) = (memory.calls.bytes[buffer] / kind.size(), name != "y");
                format!("{}view::<{element}>({name}, {len})", if shared { "&*" } else { "" })
            }
        }
    };
    let (mut text, y) = (String::new(), operand("y", step.output, kinds[1]));
    if !matches!(step.kernel, Kernel::Fill(_)) {
        text += &format!("let a = {};\n", operand("a", first, kinds[0]));
    }
    let b = if second == first { "a".into() } else { operand("b", second, kinds[0]) };
    let scratch = if extras.scratch.is_empty() { "&mut []" } else { "scratch" };
    let [packed, bias] = extras.weights.each_ref().map(|bytes| format!("WEIGHTS.get({bytes:?})"));
    let arguments = &step.arguments;
    let constant = |plan: &str| format!("const {{ planned({plan}::new{arguments}) }}");
    let call = match &step.kernel {
        // The layout of int8 weights depends on the CPU's instructions.
        Kernel::Conv { plan, .. } => format!(
            "int8::Conv::new{arguments}?.require({:?})?.run(a, {packed}, y, {scratch}, &Serial)?",
            plan.method()
        ),
        Kernel::FloatConv { bias: values, .. } => {
            let bias = if values.is_some() { format!("Some({bias})") } else { "None".into() };
            format!("conv::Conv::new{arguments}?.run(a, {packed}, {bias}, y, {scratch}, &Serial)?")
        }
        Kernel::DeviceConv { .. } => {
            format!("{}.run(a, {packed}, y, {scratch})?", constant("device::Conv"))
        }
        Kernel::DeviceFloatConv { .. } => {
            format!("{}.run(a, {packed}, y, {scratch})?", constant("device::FloatConv"))
        }
        Kernel::Pool(_) => format!("{}.run(BACKEND, a, y)?", constant("int8::Pool")),
        Kernel::Mean(_) => format!("{}.run(BACKEND, a, y)?", constant("int8::Mean")),
        Kernel::Add(_) => format!("{}.run(BACKEND, a, {b}, y)?", constant("int8::Add")),
        Kernel::Mul(_) => format!("{}.run(BACKEND, a, {b}, y)?", constant("int8::Mul")),
        Kernel::Softmax { width, .. } => {
            format!("{}.run({width}, a, y)?", constant("int8::Softmax"))
        }
        Kernel::Table(table) => format!("const {{ int8::{table:?} }}.run(a, y)?"),
        Kernel::Quantize(scale, flip) => {
            format!("tensor::quantize(BACKEND, {scale:?}, {flip}, a, y)?")
        }
        Kernel::Dequantize(scale, flip) => format!("tensor::dequantize({scale:?}, {flip}, a, y)?"),
        Kernel::Float(operator, Activation::Identity) => float(*operator, &b),
        Kernel::Float(operator, activation) => {
            format!("{};\n{activation:?}.apply(BACKEND, y)?", float(*operator, &b))
        }
        Kernel::Copy(copy) => {
            format!("tensor::copy(&{:?}, a, &mut y[{}..])?", copy.dims, copy.target_start)
        }
        Kernel::Fill(byte) => format!("y.fill({} as _)", *byte as i8),
    };
    format!("{}{text}let y = {y};\n{call};\n", borrow("arena", parts.into_iter()))
}

fn float(operator: Float, b: &str) -> String {
    match operator {
        Float::Pool(kind, sizes, axes) => {
            format!("tensor::pool({kind:?}, {sizes:?}, {axes:?}, a, y)?")
        }
        Float::Add => format!("tensor::add(a, {b}, y)?"),
        Float::Mul => format!("tensor::mul(a, {b}, y)?"),
        Float::Mean(sides) => format!("tensor::mean({sides:?}, a, y)?"),
        Float::Softmax(width, beta) => format!("tensor::softmax({width}, {beta:?}, a, y)?"),
        Float::Identity => "y.copy_from_slice(a)".into(),
    }
}
