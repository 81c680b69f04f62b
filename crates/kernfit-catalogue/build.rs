//! Lists the catalogue's files, so that adding a package to it changes no code.
#![allow(clippy::print_stdout)]

use std::{env, error::Error, fs, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=catalogue");
    let mut names = Vec::new();
    for entry in fs::read_dir("catalogue")? {
        let file = entry?.file_name().to_string_lossy().into_owned();
        names.extend(file.strip_suffix(".tsv").map(str::to_owned));
    }
    names.sort();
    let shard = |name: &String| {
        let path = format!("env!(\"CARGO_MANIFEST_DIR\"), \"/catalogue/{name}");
        format!(
            "Shard {{ name: {name:?}, releases: include_str!(concat!({path}.tsv\")), inventories: include_bytes!(concat!({path}.jsonl.gz\")) }},"
        )
    };
    let shards: String = names.iter().map(shard).collect();
    let path = Path::new(&env::var("OUT_DIR")?).join("shards.rs");
    Ok(fs::write(path, format!("&[{shards}]"))?)
}
