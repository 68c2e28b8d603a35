//! Writes `scenarios/` again: `cargo run --example generate`.

mod shop;

use std::{fs, io::Write, path::Path};

use anyhow::Result;
use flate2::{Compression, write::GzEncoder};

fn main() -> Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("scenarios");
    for (name, files) in shop::scenarios() {
        let folder = root.join(name);
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        for (name, text) in files {
            let path = folder.join(&name);
            fs::create_dir_all(path.parent().unwrap_or(&folder))?;
            if name.ends_with(".gz") {
                let mut file = GzEncoder::new(fs::File::create(path)?, Compression::best());
                file.write_all(text.as_bytes())?;
                file.finish()?;
            } else {
                fs::write(path, text)?;
            }
        }
        println!("Wrote {}", folder.display());
    }
    Ok(())
}
