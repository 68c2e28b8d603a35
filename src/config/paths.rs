//! Where a user's settings and data live.

use std::path::PathBuf;

use directories::ProjectDirs;

fn folders() -> Option<ProjectDirs> {
    ProjectDirs::from("", "", "sentinel")
}

pub fn default_config_file() -> Option<PathBuf> {
    folders().map(|folders| folders.config_dir().join("config.toml"))
}

pub fn default_data_dir() -> Option<PathBuf> {
    let named = std::env::var_os("SENTINEL_DATA_DIR").filter(|dir| !dir.is_empty());
    named.map(PathBuf::from).or_else(|| folders().map(|folders| folders.data_dir().to_owned()))
}
