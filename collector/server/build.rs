//! Compresses the browser client's committed bundle, and lists it for `web::bundle`.

use std::error::Error;
use std::fmt::Write as _;
use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::{env, fs};

use flate2::Compression;
use flate2::write::GzEncoder;

const BUNDLE: &str = "../../clients/web/dist";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={BUNDLE}");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let mut addresses = vec!["index.html".to_owned(), "manifest.webmanifest".to_owned()];
    for entry in fs::read_dir(Path::new(BUNDLE).join("assets"))? {
        addresses.push(format!("assets/{}", entry?.file_name().display()));
    }
    addresses.sort();

    let mut list = String::new();
    for (index, address) in addresses.iter().enumerate() {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
        encoder.write_all(&fs::read(Path::new(BUNDLE).join(address))?)?;
        fs::write(out.join(format!("{index}.gz")), encoder.finish()?)?;
        writeln!(list, r#"("/{address}", include_bytes!("{index}.gz")),"#)?;
    }
    Ok(fs::write(out.join("bundle.rs"), format!("&[{list}]"))?)
}
