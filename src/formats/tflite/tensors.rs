//! The file's tensors, as a graph's values.

use super::flat::Table;
use super::{Reader, names};
use crate::graph::{Graph, Kind, Value};
use crate::{Error, Result};
use half::f16;

// The fields of a tensor, and of its quantisation.
const SHAPE: usize = 0;
const TYPE: usize = 1;
const BUFFER: usize = 2;
const QUANTIZATION: usize = 4;
const SPARSITY: usize = 6;
const SCALES: usize = 2;
const ZERO_POINTS: usize = 3;
const SCALED_AXIS: usize = 6;

impl<'a> Reader<'a> {
    fn table(&self, tensor: i32) -> Result<Table<'a>> {
        self.tensors.get(usize::try_from(tensor).unwrap_or(usize::MAX))
    }

    pub(super) fn type_name(&self, tensor: i32) -> Result<&'static str> {
        Ok(names::of_type(self.table(tensor)?.scalar(TYPE, 0)?))
    }

    pub(super) fn shape(&self, tensor: i32) -> Result<Vec<usize>> {
        let sides = self.table(tensor)?.numbers::<i32>(SHAPE)?.take(Graph::MAX_RANK + 1);
        sides
            .map(|side| usize::try_from(side).map_err(|_| Error::invalid("a shape is not fixed")))
            .collect()
    }

    /// A constant's bytes. Any other tensor has none.
    pub(super) fn data(&self, tensor: i32) -> Result<&'a [u8]> {
        let buffer = match self.table(tensor)?.scalar(BUFFER, 0u32)? {
            0 => return Ok(&[]),
            index => self.buffers.get(index as usize)?,
        };
        // Data may also lie after the FlatBuffer.
        match [buffer.scalar(1, 0u64)?, buffer.scalar(2, 0u64)?].map(usize::try_from) {
            [Ok(0 | 1), _] => buffer.bytes(0),
            [Ok(start), Ok(len)] if len <= self.file.len().saturating_sub(start) && len > 0 => {
                Ok(&self.file[start..][..len])
            }
            _ => Err(Error::invalid("the file is cut short: a tensor's data lies outside it")),
        }
    }

    pub(super) fn spend(&mut self, bytes: usize) -> Result<()> {
        let left = self.bytes_left.checked_sub(bytes);
        self.bytes_left =
            left.ok_or(Error::Limit("the model unpacks to over 8 times its size".into()))?;
        Ok(())
    }

    /// A tensor whose scales, if it has several, go along `scaled_axis`. Halves become `f32`.
    pub(super) fn load(&mut self, tensor: i32, scaled_axis: i32) -> Result<Value> {
        let (table, data) = (self.table(tensor)?, self.data(tensor)?);
        if table.has(SPARSITY) {
            return Err(Error::invalid("sparse tensors are not supported"));
        }
        let quantization = table.table(QUANTIZATION)?;
        let (scales, mut zero_points) =
            (quantization.numbers::<f32>(SCALES)?, quantization.numbers::<i64>(ZERO_POINTS)?);
        self.spend(data.len() + 4 * scales.len() + zero_points.len())?;
        let mut value = Value {
            data: (!data.is_empty()).then(|| data.into()),
            ..Value::float(&self.shape(tensor)?)
        };
        value.kind = match self.type_name(tensor)? {
            "float32" => return Ok(value),
            "float16" if !data.is_empty() => {
                let halves =
                    data.as_chunks().0.iter().map(|&half| f16::from_le_bytes(half).to_f32());
                return Ok(Value {
                    data: Some(halves.flat_map(f32::to_le_bytes).collect()),
                    ..value
                });
            }
            "int32" => return Ok(Value { kind: Kind::I32, ..value }),
            "int8" => Kind::I8,
            "uint8" => Kind::U8,
            other => return Err(Error::Invalid(format!("tensors of {other} are not supported"))),
        };
        let zero_point = zero_points.next().unwrap_or(0);
        let on_axis = scales.len() <= 1 || quantization.scalar(SCALED_AXIS, 0)? == scaled_axis;
        if !on_axis || zero_points.any(|other| other != zero_point) {
            return Err(Error::invalid("only scales may differ, and only by output channel"));
        }
        let zero_point = i32::try_from(zero_point).map_err(Error::invalid)?;
        Ok(Value { scales: scales.collect(), zero_point, ..value })
    }

    /// The value that stands for a tensor, which is read on first use.
    pub(super) fn position(&mut self, tensor: i32) -> Result<usize> {
        if self.shapes.contains(&tensor) {
            return Err(Error::invalid("a shape is used as data, which is not supported"));
        }
        if !self.positions.contains_key(&tensor) {
            let value = self.load(tensor, 0)?;
            let position = self.graph.value(value);
            self.positions.insert(tensor, position);
        }
        Ok(self.positions[&tensor])
    }

    /// The few whole numbers that set an operator's axes or amounts.
    pub(super) fn integers(&self, tensor: i32) -> Result<Vec<i64>> {
        let data = self.data(tensor)?;
        match self.type_name(tensor)? {
            _ if !(1..=256).contains(&data.len()) => {
                Err(Error::invalid("its axes or amounts must be constants"))
            }
            "int32" => Ok(data
                .as_chunks()
                .0
                .iter()
                .map(|&bytes| i32::from_le_bytes(bytes).into())
                .collect()),
            "int64" => {
                Ok(data.as_chunks().0.iter().map(|&bytes| i64::from_le_bytes(bytes)).collect())
            }
            other => Err(Error::Invalid(format!("its axes or amounts are {other}"))),
        }
    }
}
