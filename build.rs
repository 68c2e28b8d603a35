//! `include_dir` does not tell cargo of the files that it bundles.

fn main() {
    println!("cargo::rerun-if-changed=scenarios");
    println!("cargo::rerun-if-changed=runbooks");
    println!("cargo::rerun-if-changed=packs");
}
