//! Tells whether a file or an image is the expected one, or has been rebuilt.

use std::io::Read;
use std::path::Path;

use ring::digest::{Context, SHA256};

use super::blob::Blob;
use super::job::Job;
use super::slice::Slice;
use super::{GZIP, Opened, Options, archive, blob};
use crate::error::{Error, Result};
use crate::location::PathOrUrl;
use crate::{Location, Meter};

/// A file's SHA-256, as `sha256sum` prints it.
pub async fn file_digest(path: &Path) -> Result<String> {
    let path = path.to_owned();
    Job::run(&Meter::default(), move |job| digest(&[Slice::whole(&Blob::local(&path)?, job)?], job)).await
}

/// The SHA-256 of the file at a path or URL, as it is stored. A download is kept for later readers.
pub async fn source_digest(location: &Location, options: &Options, meter: &Meter) -> Result<String> {
    let (location, options) = (location.clone(), options.clone());
    Job::run(meter, move |job| {
        let blob = blob(&location, &options)?;
        if let Some(known) = blob.digest.get() {
            return Ok(known.clone());
        }
        let found = digest(&[Slice::whole(&blob, job)?], job)?;
        Ok(blob.digest.get_or_init(|| found).clone())
    })
    .await
}

/// An archive's SHA-256, or that of a loose descriptor followed by the files that it lists.
pub async fn image_digest(path: &Path) -> Result<String> {
    let path = path.to_owned();
    Job::run(&Meter::default(), move |job| {
        let whole = Slice::whole(&Blob::local(&path)?, job)?;
        let head = whole.head(archive::BLOCK, job)?;
        let mut slices = vec![whole];
        if !head.starts_with(GZIP) && !archive::is_header(&head) {
            let image = Opened::new(Location(PathOrUrl::Path(path)), Options::default(), job)?;
            let files = image.fetch(image.descriptor.files(), job)?;
            slices.extend(files.iter().flat_map(|file| file.stored_parts().cloned()));
        }
        digest(&slices, job)
    })
    .await
}

fn digest(slices: &[Slice], job: &Job) -> Result<String> {
    let (mut context, mut buffer) = (Context::new(&SHA256), vec![0; 256 << 10]);
    for slice in slices {
        let mut reader = slice.reader(job);
        loop {
            job.check_cancelled()?;
            match reader
                .read(&mut buffer)
                .map_err(|error| Error::from_io(error, || "cannot read it".into()))?
            {
                0 => break,
                count => context.update(&buffer[..count]),
            }
        }
    }
    Ok(hex::encode(context.finish()))
}
