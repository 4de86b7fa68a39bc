//! Turns `bindings/api.txt` into the run-time table and the typed views over it.

mod names;
mod table;
mod views;

use std::{env, error::Error, fs, path::PathBuf};

const TABLE: &str = "bindings/api.txt";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={TABLE}");
    let text = fs::read_to_string(TABLE)?;
    let table = table::Table::parse(&text)?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("table.rs"), table.to_rust()?)?;
    fs::write(out.join("views.rs"), views::to_rust(&table)?)?;
    Ok(())
}
