//! Reads FlatBuffers tables with every offset checked. The `flatbuffers` crate does that only
//! through generated code, which is `unsafe`.

use crate::{Error, Result};
use bytemuck::Pod;

fn damaged() -> Error {
    Error::invalid("the file is cut short or damaged: an offset points outside it")
}

fn read<T: Pod>(file: &[u8], at: usize) -> Result<T> {
    let bytes = file.get(at..).and_then(|rest| rest.get(..size_of::<T>()));
    bytes.map(bytemuck::pod_read_unaligned).ok_or_else(damaged)
}

/// The position that the offset at `at` points to.
fn follow(file: &[u8], at: usize) -> Result<usize> {
    at.checked_add(read::<u32>(file, at)? as usize).ok_or_else(damaged)
}

/// A table, or an absent one, whose fields all have their defaults.
#[derive(Clone, Copy)]
pub(super) struct Table<'a> {
    file: &'a [u8],
    start: usize,
    /// Each field's distance from the start, or 0.
    slots: &'a [[u8; 2]],
}

/// A vector of tables.
#[derive(Clone, Copy)]
pub(super) struct Tables<'a> {
    file: &'a [u8],
    start: usize,
    pub len: usize,
}

impl<'a> Tables<'a> {
    pub fn get(self, index: usize) -> Result<Table<'a>> {
        if index < self.len { Table::at(self.file, self.start + 4 * index) } else { Err(damaged()) }
    }
}

impl<'a> Table<'a> {
    /// The table that the offset at `at` points to. The root's offset is at 0.
    pub fn at(file: &'a [u8], at: usize) -> Result<Self> {
        let start = follow(file, at)?;
        let list =
            start.checked_sub_signed(read::<i32>(file, start)? as isize).ok_or_else(damaged)?;
        let len = usize::from(read::<u16>(file, list)?);
        let slots = file.get(list + 4..list + len).ok_or_else(damaged)?.as_chunks().0;
        Ok(Self { file, start, slots })
    }

    fn position(self, field: usize) -> Option<usize> {
        let offset = u16::from_le_bytes(*self.slots.get(field)?);
        (offset > 0).then(|| self.start + usize::from(offset))
    }

    pub fn has(self, field: usize) -> bool {
        self.position(field).is_some()
    }

    pub fn scalar<T: Pod>(self, field: usize, default: T) -> Result<T> {
        self.position(field).map_or(Ok(default), |at| read(self.file, at))
    }

    pub fn table(self, field: usize) -> Result<Self> {
        self.position(field).map_or(Ok(Self { slots: &[], ..self }), |at| Self::at(self.file, at))
    }

    /// Where a vector's elements start, and their bytes.
    fn span(self, field: usize, element: usize) -> Result<(usize, &'a [u8])> {
        let Some(at) = self.position(field) else { return Ok((0, &[])) };
        let start = follow(self.file, at)?;
        let len = (read::<u32>(self.file, start)? as usize).saturating_mul(element);
        Ok((start + 4, self.file[start + 4..].get(..len).ok_or_else(damaged)?))
    }

    pub fn bytes(self, field: usize) -> Result<&'a [u8]> {
        Ok(self.span(field, 1)?.1)
    }

    pub fn numbers<T: Pod>(
        self,
        field: usize,
    ) -> Result<impl ExactSizeIterator<Item = T> + use<'a, T>> {
        let bytes = self.span(field, size_of::<T>())?.1;
        Ok(bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned))
    }

    pub fn tables(self, field: usize) -> Result<Tables<'a>> {
        let (start, offsets) = self.span(field, 4)?;
        Ok(Tables { file: self.file, start, len: offsets.len() / 4 })
    }
}
