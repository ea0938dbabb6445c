//! The `wasm-bindgen` command, with only the flags that a Worker's build uses. The work is done by
//! the real command's own library. Leaving out its test runner, with its HTTP client and server,
//! saves most of the time that it takes to compile.

use std::env;
use std::error::Error;

use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<(), Box<dyn Error>> {
    let mut bindgen = Bindgen::new();
    let mut out_dir = None;
    let mut args = env::args().skip(1);
    while let Some(arg) = args.next() {
        let mut value = || args.next().ok_or_else(|| format!("{arg} needs a value"));
        match arg.as_str() {
            "--version" => {
                println!("wasm-bindgen {}", wasm_bindgen_shared::version());
                return Ok(());
            }
            "--out-dir" => out_dir = Some(value()?),
            "--out-name" => _ = bindgen.out_name(&value()?),
            "--target" if value()? == "module" => _ = bindgen.module(true)?,
            "--no-typescript" => _ = bindgen.typescript(false),
            "--experimental-reset-state-function" => _ = bindgen.reset_state_function(true),
            "--force-enable-abort-handler" => _ = bindgen.force_enable_abort_handler(true),
            flag if flag.starts_with('-') => return Err(format!("cannot do {flag}").into()),
            input => _ = bindgen.input_path(input),
        }
    }
    Ok(bindgen.generate(out_dir.ok_or("--out-dir is missing")?)?)
}
