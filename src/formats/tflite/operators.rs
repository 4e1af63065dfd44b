//! The file's operators, as a graph's nodes. Numbers beside an options table are its fields.

use super::Reader;
use super::flat::Table;
use crate::graph::{Graph, Kind, Node, Op, Value, Window};
use crate::{Activation, Error, Padding, Result};
use ndarray::ArrayView3;

fn size(number: impl TryInto<usize>) -> Result<usize> {
    number.try_into().map_err(|_| Error::invalid("a size is negative"))
}

/// An axis, which may be counted from the end.
fn axis(number: i64, rank: usize) -> Result<usize> {
    size(if number < 0 { number + rank as i64 } else { number })
}

/// `[rows, columns]`, from a field for the columns and the next for the rows.
fn pair(options: Table<'_>, field: usize, default: i32) -> Result<[usize; 2]> {
    Ok([size(options.scalar(field + 1, default)?)?, size(options.scalar(field, default)?)?])
}

fn fused(options: Table<'_>, field: usize) -> Result<Activation> {
    match options.scalar(field, 0u8)? {
        0 => Ok(Activation::Identity),
        1 => Ok(Activation::Relu),
        3 => Ok(Activation::Relu6),
        2 => Err(Error::invalid("a fused RELU_N1_TO_1 is not supported")),
        _ => Err(Error::invalid("a fused TANH or SIGN_BIT is not supported")),
    }
}

/// Options that start with the padding and the strides.
fn window(
    options: Table<'_>,
    input: &[usize],
    kernel: [usize; 2],
    dilation: [usize; 2],
) -> Result<Window> {
    let &[_, rows, cols, _] = input else {
        return Err(Error::invalid("its input needs four axes"));
    };
    let padding = if options.scalar(0, 0u8)? == 0 { Padding::Same } else { Padding::Valid };
    let window = Window { kernel, stride: pair(options, 1, 0)?, dilation, padding: [[0; 2]; 2] };
    let axes = window.over([rows, cols]);
    Ok(Window { padding: [0, 1].map(|at| padding.along(at, &axes[at], false)), ..window })
}

impl Reader<'_> {
    pub(super) fn operator(&mut self, name: &str, operator: Table<'_>) -> Result<()> {
        let listed = |field| -> Result<Vec<i32>> {
            Ok(operator.numbers(field)?.take(Graph::MAX_NODES + 1).collect())
        };
        let (mut inputs, outputs, options) = (listed(1)?, listed(2)?, operator.table(4)?);
        self.spend(inputs.len())?;
        // An absent bias is -1.
        inputs.pop_if(|last| *last < 0);
        let unsupported = || Error::invalid("it is not supported");
        let (&[first, ..], &[output]) = (&inputs[..], &outputs[..]) else {
            return Err(unsupported());
        };
        if self.describes_shape(name, &inputs, output)? {
            self.shapes.insert(output);
            return Ok(());
        }
        if name == "DEQUANTIZE" && !self.data(first)?.is_empty() {
            return self.dequantize_constant(first, output);
        }
        let (shape, second) = (self.shape(first)?, inputs.get(1).copied().unwrap_or(-1));
        let plain = |op| (op, Activation::Identity);
        let (op, activation) = match name {
            "CONV_2D" | "DEPTHWISE_CONV_2D" => {
                let &[_, rows, cols, _] = &self.shape(second)?[..] else {
                    return Err(Error::invalid("its weights need four axes"));
                };
                let field = if name == "CONV_2D" { 3 } else { 4 };
                let window = window(options, &shape, [rows, cols], pair(options, field + 1, 1)?)?;
                (Op::Conv(window), fused(options, field)?)
            }
            "FULLY_CONNECTED" if options.scalar(1, 0u8)? == 0 => (Op::Dense, fused(options, 0)?),
            "MAX_POOL_2D" | "AVERAGE_POOL_2D" => {
                let window = window(options, &shape, pair(options, 3, 0)?, [1, 1])?;
                (
                    if name == "MAX_POOL_2D" { Op::MaxPool(window) } else { Op::AvgPool(window) },
                    fused(options, 5)?,
                )
            }
            "ADD" => (Op::Add, fused(options, 0)?),
            "MUL" => (Op::Mul, fused(options, 0)?),
            "CONCATENATION" => (
                Op::Concat(axis(options.scalar(0, 0i32)?.into(), shape.len())?),
                fused(options, 1)?,
            ),
            "MEAN" | "TRANSPOSE" => {
                let axes = self.integers(second)?.into_iter().map(|each| axis(each, shape.len()));
                let axes = axes.collect::<Result<_>>()?;
                plain(if name == "MEAN" { Op::Mean(axes) } else { Op::Transpose(axes) })
            }
            "PAD" => {
                let amounts =
                    self.integers(second)?.into_iter().map(size).collect::<Result<Vec<_>>>()?;
                plain(Op::Pad(amounts.as_chunks().0.into()))
            }
            "SOFTMAX" => plain(Op::Softmax(options.scalar(0, 0.0)?)),
            "RESHAPE" | "SQUEEZE" | "EXPAND_DIMS" => plain(Op::Reshape),
            "QUANTIZE" | "DEQUANTIZE" => plain(Op::Convert),
            "RELU" => (Op::Activation, Activation::Relu),
            "RELU6" => (Op::Activation, Activation::Relu6),
            "LEAKY_RELU" => (Op::Activation, Activation::LeakyRelu(options.scalar(0, 0.0)?)),
            "LOGISTIC" => (Op::Activation, Activation::Sigmoid),
            "TANH" => (Op::Activation, Activation::Tanh),
            _ => return Err(unsupported()),
        };
        if matches!(op, Op::Mean(_) | Op::Transpose(_) | Op::Pad(_) | Op::Reshape) {
            inputs.truncate(1);
        }
        let mut values = Vec::new();
        for (at, &tensor) in inputs.iter().enumerate() {
            let is_depthwise = name == "DEPTHWISE_CONV_2D" && at == 1;
            values.push(if is_depthwise {
                self.depthwise_weights(tensor)
            } else {
                self.position(tensor)
            }?);
        }
        let output = self.position(output)?;
        self.graph.nodes.push(Node { op, activation, inputs: values, output });
        Ok(())
    }

    /// Whether an operator gives whole numbers from nothing but shapes and constants.
    fn describes_shape(&self, name: &str, inputs: &[i32], output: i32) -> Result<bool> {
        let is_fixed = |tensor: &i32| {
            self.shapes.contains(tensor) || self.data(*tensor).is_ok_and(|data| !data.is_empty())
        };
        Ok(matches!(self.type_name(output)?, "int32" | "int64")
            && (name == "SHAPE" || inputs.iter().all(is_fixed)))
    }

    fn dequantize_constant(&mut self, input: i32, output: i32) -> Result<()> {
        let mut value = self.load(input, 0)?;
        if let (Kind::I8, Some(bytes), [_]) = (value.kind, &value.data, &value.scales[..]) {
            let numbers =
                bytes.iter().flat_map(|&byte| value.real((byte as i8).into()).to_le_bytes());
            value = Value { data: Some(numbers.collect()), ..Value::float(&value.shape) };
        }
        if value.kind != Kind::F32 {
            return Err(Error::invalid("its constant must be float16, or int8 with one scale"));
        }
        let position = self.graph.value(value);
        self.positions.insert(output, position);
        Ok(())
    }

    /// From `[1, rows, columns, outputs]` to the layout of any other convolution.
    fn depthwise_weights(&mut self, tensor: i32) -> Result<usize> {
        let value = match self.positions.get(&tensor) {
            Some(&known) if self.graph.values[known].kind == Kind::F32 => {
                self.spend(self.graph.values[known].data.as_ref().map_or(0, Vec::len))?;
                self.graph.values[known].clone()
            }
            _ => self.load(tensor, 3)?,
        };
        let (&[1, rows, cols, outputs], Some(data)) = (&value.shape[..], &value.data) else {
            return Err(Error::invalid(
                "its weights must be a constant [1, rows, columns, outputs]",
            ));
        };
        let bytes =
            ArrayView3::from_shape((rows.saturating_mul(cols), outputs, value.kind.size()), data);
        let data =
            bytes.map_err(Error::invalid)?.permuted_axes([1, 0, 2]).iter().copied().collect();
        Ok(self.graph.value(Value {
            shape: vec![outputs, rows, cols, 1],
            data: Some(data),
            ..value
        }))
    }
}
