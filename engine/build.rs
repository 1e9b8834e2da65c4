//! Joins the page script's files into the one script that is injected into every frame.

use std::{env, fs, io, path::Path};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=page");
    let mut script = String::from("(() => { \"use strict\";\n");
    for name in fs::read_to_string("page/order.txt")?.split_whitespace() {
        // Every document parses the script, so comment lines and indentation are left out.
        let source = fs::read_to_string(Path::new("page").join(name))?;
        let mut in_comment = false;
        for line in source.lines().map(str::trim) {
            let opens =
                line.starts_with("/**") && line.find("*/").is_none_or(|end| end + 2 == line.len());
            if in_comment || opens {
                in_comment = !line.ends_with("*/");
            } else if !line.is_empty() && !line.starts_with("//") {
                script.extend([line, "\n"]);
            }
        }
    }
    fs::write(
        Path::new(&env::var_os("OUT_DIR").unwrap_or_default()).join("page.js"),
        script + "})()",
    )
}
