//! `sentinel packs`: lists the active packs. Loading them validates the user's.

use std::process::ExitCode;

use anyhow::Result;

use super::{Options, print};
use crate::packs::get_packs;

pub fn run(options: &Options) -> Result<ExitCode> {
    options.setup()?;
    let packs = get_packs();
    let width = packs.iter().map(|pack| pack.name.chars().count()).max().unwrap_or(0);
    let lines = packs.iter().map(|pack| {
        let origin = pack.path.as_ref().map(|path| format!(" ({})", path.display()));
        format!("{:width$}  {}{}", pack.name, pack.description, origin.unwrap_or_default())
    });
    print(&Vec::from_iter(lines).join("\n"))
}
