//! Text files as people save them.

use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;

/// UTF-8 from a reader of UTF-8 or, after a BOM, UTF-16. Invalid bytes pass through.
pub fn decoded(reader: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(reader)
}

/// The whole of a small file. One larger than `limit` bytes is refused.
pub fn read_text(file: &Path, limit: u64) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(file)
        .and_then(|opened| decoded(opened).take(limit + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", file.display()))?;
    ensure!(
        bytes.len() as u64 <= limit,
        "{} is larger than the limit of {} KiB",
        file.display(),
        limit >> 10
    );
    Ok(String::from_utf8_lossy_owned(bytes))
}
