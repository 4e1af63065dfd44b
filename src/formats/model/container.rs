//! A safetensors file with a version and a checksum in its metadata.
//!
//! The checksum is the CRC-32 of the other `convlane.` entries in order of key, each as key then
//! value, followed by the tensors in order of name, each as name then data. So it does not depend
//! on where in the file a writer puts them.

use crate::model::all_finite;
use crate::nn::{Architecture, Network};
use crate::{Error, Result};
use crc32fast::Hasher;
use safetensors::{Dtype, SafeTensorError, SafeTensors};
use serde_json::{Map, json};
use std::collections::BTreeMap;
use std::io::Write;

const VERSION: &str = "1";
const NAMESPACE: &str = "convlane.";
const VERSION_KEY: &str = "convlane.version";
const CHECKSUM_KEY: &str = "convlane.checksum";
/// The limit of every safetensors reader.
const MAX_HEADER_LEN: usize = 100_000_000;

const _: () = assert!(cfg!(target_endian = "little"), "tensors are written as they lie in memory");

/// A type, a shape and little-endian bytes.
pub(super) type Tensor<'a> = (Dtype, Vec<usize>, &'a [u8]);

/// What precedes the tensors, which follow in order of name.
pub(crate) struct Header {
    pub bytes: Vec<u8>,
    /// Where the checksum's digits start.
    pub checksum_at: usize,
    /// The checksum as far as the metadata takes it.
    pub metadata_crc: u32,
}

/// What a file holds. Its maps are ordered, so the same contents always give the same bytes.
#[derive(Default)]
pub(super) struct Container<'a> {
    pub metadata: BTreeMap<String, String>,
    tensors: BTreeMap<String, Tensor<'a>>,
}

fn hash<'a>(mut hasher: Hasher, entries: impl Iterator<Item = (&'a String, &'a [u8])>) -> Hasher {
    for (name, bytes) in entries {
        hasher.update(name.as_bytes());
        hasher.update(bytes);
    }
    hasher
}

impl<'a> Container<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let (header_len, header) = SafeTensors::read_metadata(bytes).map_err(explain)?;
        let entries =
            header.metadata().iter().flatten().filter(|(key, _)| key.starts_with(NAMESPACE));
        let mut file = Self::default();
        file.metadata.extend(entries.map(|(key, value)| (key.clone(), value.clone())));
        match file.metadata.get(VERSION_KEY).map(String::as_str) {
            Some(VERSION) => {}
            Some(other) => {
                return Err(Error::Invalid(format!(
                    "the format's version is {other:?}, and this release reads {VERSION}: the file \
                     is from a later release, or damaged"
                )));
            }
            None => {
                return Err(Error::invalid(
                    "convlane did not save this safetensors file, or it is damaged: its metadata has no version",
                ));
            }
        }
        for (name, info) in header.tensors() {
            let data =
                &bytes[size_of::<u64>() + header_len..][info.data_offsets.0..info.data_offsets.1];
            file.tensors.insert(name, (info.dtype, info.shape.clone(), data));
        }
        match file.metadata.remove(CHECKSUM_KEY) {
            Some(stated) if stated == file.checksum() => Ok(file),
            _ => Err(Error::invalid("the file is damaged: its checksum does not match")),
        }
    }

    pub fn write(mut self, out: &mut impl Write) -> Result<()> {
        out.write_all(&self.header()?.bytes)?;
        Ok(self.tensors.values().try_for_each(|(.., data)| out.write_all(data))?)
    }

    pub fn header(&mut self) -> Result<Header> {
        self.metadata.insert(VERSION_KEY.into(), VERSION.into());
        let metadata_crc = self.metadata_hash().finalize();
        self.metadata.insert(CHECKSUM_KEY.into(), self.checksum());
        // Says that the layouts are PyTorch's, to the tools that ask.
        self.metadata.insert("format".into(), "pt".into());
        // The library's writer would put the metadata in a hash map's order, new in each process.
        let (mut header, mut end) =
            (Map::from_iter([("__metadata__".into(), json!(self.metadata))]), 0);
        for (name, (dtype, shape, data)) in &self.tensors {
            let offsets = [end, end + data.len()];
            header.insert(
                name.clone(),
                json!({"dtype": dtype, "shape": shape, "data_offsets": offsets}),
            );
            end = offsets[1];
        }
        let mut header = serde_json::to_vec(&header).map_err(Error::invalid)?;
        header.resize(header.len().next_multiple_of(8), b' ');
        if header.len() > MAX_HEADER_LEN {
            return Err(Error::Limit(format!("the metadata is above {MAX_HEADER_LEN} bytes")));
        }
        let bytes = [&(header.len() as u64).to_le_bytes()[..], &header].concat();
        // Text inside a JSON string has its quotes escaped, so only the key itself matches.
        let key = format!("\"{CHECKSUM_KEY}\":\"");
        let before = bytes.windows(key.len()).position(|window| window == key.as_bytes());
        Ok(Header { checksum_at: before.map_or(0, |at| at + key.len()), metadata_crc, bytes })
    }

    fn metadata_hash(&self) -> Hasher {
        hash(Hasher::new(), self.metadata.iter().map(|(key, value)| (key, value.as_bytes())))
    }

    fn checksum(&self) -> String {
        let tensors = self.tensors.iter().map(|(name, &(.., data))| (name, data));
        format!("{:08x}", hash(self.metadata_hash(), tensors).finalize())
    }

    pub fn entry(&self, key: &str) -> Result<&str> {
        let missing = || Error::Invalid(format!("the metadata has no {key}"));
        self.metadata.get(key).map(String::as_str).ok_or_else(missing)
    }

    /// Adds a network's tensors, with `prefix` before their names.
    pub fn put(&mut self, prefix: &str, network: &'a Network) -> Result<()> {
        require_finite(prefix, network)?;
        for (tensor, values) in network.tensors() {
            let name = format!("{prefix}{}", tensor.name);
            self.put_tensor(
                name,
                (Dtype::F32, tensor.shape.clone(), bytemuck::cast_slice(values)),
            )?;
        }
        Ok(())
    }

    pub fn put_tensor(&mut self, name: String, tensor: Tensor<'a>) -> Result<()> {
        match self.tensors.insert(name.clone(), tensor) {
            Some(_) => Err(Error::Invalid(format!("two tensors would be named {name:?}"))),
            None => Ok(()),
        }
    }

    pub fn tensor(&self, name: &str) -> Option<&Tensor<'a>> {
        self.tensors.get(name)
    }

    /// The reverse of [`put`](Self::put). Weights are allocated only once the file has shown that
    /// it holds them all.
    pub fn network(&self, prefix: &str, architecture: &Architecture) -> Result<Network> {
        let mut sources = Vec::new();
        for tensor in architecture.tensors() {
            let name = format!("{prefix}{}", tensor.name);
            match self.tensors.get(&name) {
                Some((dtype, ..)) if *dtype != Dtype::F32 => {
                    return Err(Error::Invalid(format!("tensor {name:?} is {dtype}, not F32")));
                }
                Some((_, shape, data)) if *shape == tensor.shape => sources.push(*data),
                Some((_, shape, _)) => {
                    return Err(Error::Shape(format!(
                        "the file is damaged: tensor {name:?} is {shape:?}, but its layer needs {:?}",
                        tensor.shape
                    )));
                }
                None => return Err(Error::Invalid(format!("tensor {name:?} is missing"))),
            }
        }
        let mut network = Network::zeros(architecture.clone())?;
        for (tensor, data) in architecture.tensors().iter().zip(sources) {
            bytemuck::cast_slice_mut(&mut network.values_mut()[tensor.range.clone()])
                .copy_from_slice(data);
        }
        require_finite(prefix, &network).map(|()| network)
    }
}

fn require_finite(prefix: &str, network: &Network) -> Result<()> {
    match network.tensors().find(|(_, values)| !all_finite(values)) {
        Some((tensor, _)) => {
            Err(Error::Invalid(format!("tensor \"{prefix}{}\" holds NaN or infinity", tensor.name)))
        }
        None => Ok(()),
    }
}

fn explain(cause: SafeTensorError) -> Error {
    match cause {
        SafeTensorError::MetadataIncompleteBuffer => {
            Error::invalid("the file is cut short or damaged: it is not as long as its header says")
        }
        SafeTensorError::HeaderTooSmall | SafeTensorError::InvalidHeaderLength => {
            Error::invalid("the file is cut short, or not a model: it ends within its header")
        }
        cause => {
            Error::Invalid(format!("the file is damaged, or not a safetensors model: {cause}"))
        }
    }
}
