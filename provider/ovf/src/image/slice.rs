//! A stored file: extents of a blob, and the extents of zeros that a sparse archive leaves out.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::Arc;

use super::blob::Blob;
use super::job::Job;
use crate::error::{Error, Result};

#[derive(Clone, Copy)]
pub(super) struct Extent {
    /// Where the bytes are in the blob; `None` for zeros.
    pub offset: Option<u64>,
    pub length: u64,
}

#[derive(Clone)]
pub(super) struct Slice {
    blob: Arc<Blob>,
    extents: VecDeque<Extent>,
    /// Whether the blob may end before the extents do.
    open_ended: bool,
}

impl Slice {
    pub fn new(blob: &Arc<Blob>, extents: impl IntoIterator<Item = Extent>) -> Self {
        Self { blob: blob.clone(), extents: extents.into_iter().collect(), open_ended: false }
    }

    pub fn range(blob: &Arc<Blob>, offset: u64, length: u64) -> Self {
        Self::new(blob, [Extent { offset: Some(offset), length }])
    }

    /// From an offset to wherever the blob turns out to end.
    pub fn rest(blob: &Arc<Blob>, offset: u64) -> Self {
        Self { open_ended: true, ..Self::range(blob, offset, u64::MAX - offset) }
    }

    /// Waits for all of a blob.
    pub fn whole(blob: &Arc<Blob>, job: &Job) -> Result<Self> {
        Ok(Self::range(blob, 0, blob.fill(u64::MAX, job)?))
    }

    pub fn len(&self) -> u64 {
        self.extents.iter().fold(0, |sum, extent| sum.saturating_add(extent.length))
    }

    pub fn skip(mut self, mut count: u64) -> Self {
        while let Some(extent) = self.extents.front_mut() {
            let step = count.min(extent.length);
            *extent =
                Extent { offset: extent.offset.map(|offset| offset + step), length: extent.length - step };
            count -= step;
            if extent.length > 0 {
                break;
            }
            self.extents.pop_front();
        }
        self
    }

    pub fn reader(&self, job: &Job) -> SliceReader {
        SliceReader { rest: self.clone(), job: job.clone() }
    }

    /// The first `limit` bytes, or all if there are fewer.
    pub fn head(&self, limit: u64, job: &Job) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let outcome = self.reader(job).take(limit).read_to_end(&mut bytes);
        outcome.map_err(|error| Error::from_io(error, || format!("cannot read {}", self.blob.name)))?;
        Ok(bytes)
    }
}

pub(super) struct SliceReader {
    rest: Slice,
    job: Job,
}

impl Read for SliceReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Slice { blob, extents, open_ended } = &mut self.rest;
        while extents.front().is_some_and(|extent| extent.length == 0) {
            extents.pop_front();
        }
        if buffer.is_empty() {
            return Ok(0);
        }
        let Some(extent) = extents.front_mut() else { return Ok(0) };
        let wanted = extent.length.min(buffer.len() as u64) as usize;
        let count = match &mut extent.offset {
            Some(offset) => {
                let count = blob.read_at(*offset, &mut buffer[..wanted], &self.job)?;
                *offset += count as u64;
                count
            }
            None => {
                self.job.check_cancelled()?;
                buffer[..wanted].fill(0);
                wanted
            }
        };
        if count == 0 && !*open_ended {
            return Err(Error::new(format!("{} is truncated", blob.name)).into());
        }
        extent.length -= count as u64;
        Ok(count)
    }
}
