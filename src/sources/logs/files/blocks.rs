//! Cuts a log into blocks that can be parsed apart, on different threads.

use std::io::{self, Read};

use memchr::{memchr, memrchr};

pub const MAX_LINE_BYTES: usize = 1 << 20;
pub(super) const CUT_MARK: &str = " …[cut]";
const BLOCK_BYTES: usize = 256 << 10;

pub struct Blocks {
    reader: Box<dyn Read + Send>,
    /// Read, and not yet handed out.
    rest: Vec<u8>,
    ended: bool,
    /// Kept until what came before it has been handed out.
    error: Option<io::Error>,
    /// Whether lines end in a lone CR, once the first of them has been seen.
    ends_in_cr: Option<bool>,
    pub cut_lines: u64,
}

impl Blocks {
    pub fn new(reader: Box<dyn Read + Send>) -> Self {
        Self { reader, rest: Vec::new(), ended: false, error: None, ends_in_cr: None, cut_lines: 0 }
    }

    /// Fills `block` with whole lines, or returns false at the end. `boundary` is given whole
    /// lines, and says where the last event in them begins.
    pub fn next(
        &mut self,
        block: &mut Vec<u8>,
        mut boundary: impl FnMut(&[u8]) -> usize,
    ) -> io::Result<bool> {
        block.clear();
        block.append(&mut self.rest);
        loop {
            self.read_lines(block);
            if self.ended {
                return if block.is_empty() {
                    self.error.take().map_or(Ok(false), Err)
                } else {
                    Ok(true)
                };
            }
            let lines = memrchr(b'\n', block).map_or(0, |end| end + 1);
            let end = match boundary(&block[..lines]) {
                0 if lines < MAX_LINE_BYTES => continue,
                0 => lines,
                end => end,
            };
            self.rest.extend_from_slice(&block[end..]);
            block.truncate(end);
            return Ok(true);
        }
    }

    /// Reads on until another line has ended.
    fn read_lines(&mut self, block: &mut Vec<u8>) {
        let start = memrchr(b'\n', block).map_or(0, |end| end + 1);
        let mut kept = None;
        while !self.ended {
            let from = block.len();
            self.read(block);
            let found = memchr(b'\n', &block[from..]).map(|end| from + end);
            let end = found.unwrap_or(block.len());
            if kept.is_none() && end - start > MAX_LINE_BYTES {
                // At a space, so that no secret is cut into something that is not known for one.
                let line = &block[start..start + MAX_LINE_BYTES];
                let space = memrchr(b' ', line).filter(|at| *at > MAX_LINE_BYTES / 2);
                kept = Some(start + space.unwrap_or(MAX_LINE_BYTES));
                self.cut_lines += 1;
            }
            if let Some(kept) = kept {
                block.splice(kept..end, CUT_MARK.bytes());
            }
            if found.is_some() {
                break;
            }
        }
    }

    fn read(&mut self, block: &mut Vec<u8>) {
        let start = block.len();
        block.reserve(BLOCK_BYTES);
        match self.reader.by_ref().take(BLOCK_BYTES as u64).read_to_end(block) {
            Ok(length) => self.ended = length < BLOCK_BYTES,
            Err(error) => (self.ended, self.error) = (true, Some(error)),
        }
        let fresh = &mut block[start..];
        if *self
            .ends_in_cr
            .get_or_insert_with(|| memchr(b'\n', fresh).is_none() && memchr(b'\r', fresh).is_some())
        {
            fresh.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        }
    }
}
