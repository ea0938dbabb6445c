//! The build script. It turns each statement in the `.sql` files under `src/` into a struct with a
//! field for each parameter, so that a misspelt name or a missing value does not compile.
//!
//! In those files, `-- name: x` starts a statement, and `:y` is a parameter. `-- part: x` starts a
//! rule that several statements share. They use it as `{{x}}`, or as `{{x(a, b)}}`, which puts `a`
//! and `b` in place of its `$1` and `$2`. An argument may itself use a part.

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// SQL by name, on one line and without comments.
#[derive(Default)]
struct Sources {
    statements: BTreeMap<String, String>,
    parts: BTreeMap<String, String>,
}

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=src");
    let mut sources = Sources::default();
    sources.read_folder(Path::new("src"))?;

    let (mut code, mut all) = (String::new(), String::new());
    for (name, sql) in &sources.statements {
        let (text, parameters) = number_parameters(&sources.expand(sql)?);
        let fields: String = parameters.iter().map(|it| format!("pub {it}: Parameter,")).collect();
        let values: String = parameters.iter().map(|it| format!("self.{it},")).collect();
        writeln!(
            code,
            " pub struct {name} {{ {fields} }}
             impl {name} {{
                const SQL: Sql = Sql {{ name: {name:?}, text: {text:?} }};
                pub fn query(self) -> Query {{ Query {{ sql: Self::SQL, values: vec![{values}] }} }}
            }}"
        )?;
        write!(all, "({name}::SQL, &{parameters:?}),")?;
    }
    writeln!(code, "#[cfg(test)] pub const ALL: &[(Sql, &[&str])] = &[{all}];")?;
    Ok(fs::write(PathBuf::from(env::var("OUT_DIR")?).join("statements.rs"), code)?)
}

impl Sources {
    fn read_folder(&mut self, folder: &Path) -> Result<()> {
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            if path.is_dir() {
                self.read_folder(&path)?;
            } else if path.extension().is_some_and(|extension| extension == "sql") {
                self.read_file(&fs::read_to_string(path)?)?;
            }
        }
        Ok(())
    }

    fn read_file(&mut self, text: &str) -> Result<()> {
        let is_heading = |line: &str| line.starts_with("-- name:") || line.starts_with("-- part:");
        let lines: Vec<_> = text.lines().collect();
        for section in lines.chunk_by(|_, next| !is_heading(next)) {
            let (named, name) = match section[0].split_once(':') {
                Some(("-- name", name)) => (&mut self.statements, name.trim()),
                Some(("-- part", name)) => (&mut self.parts, name.trim()),
                _ => continue,
            };
            let code = section.iter().flat_map(|line| line.split("--").next());
            let sql = code.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ");
            if named.insert(name.into(), sql.trim_end_matches(';').into()).is_some() {
                return Err(format!("two pieces of SQL are named {name}").into());
            }
        }
        Ok(())
    }

    fn expand(&self, sql: &str) -> Result<String> {
        // The last call has no other inside it, so a part may be given another as an argument.
        let Some((before, rest)) = sql.rsplit_once("{{") else { return Ok(sql.into()) };
        let (call, after) = rest.split_once("}}").ok_or_else(|| format!("no }}}} in {sql}"))?;
        let (name, arguments) =
            call.strip_suffix(')').and_then(|it| it.split_once('(')).unwrap_or((call, ""));
        let mut part = self.parts.get(name).ok_or_else(|| format!("no SQL part {name}"))?.clone();
        let mut depth = 0;
        let ends_argument = |c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            c == ',' && depth == 0
        };
        for (argument, place) in arguments.split(ends_argument).zip(1..) {
            part = part.replace(&format!("${place}"), argument.trim());
        }
        self.expand(&[before, &part, after].concat())
    }
}

/// D1 binds by number only. Returns the SQL in that form, and the names in the order of their numbers.
fn number_parameters(sql: &str) -> (String, Vec<String>) {
    let (mut text, mut names) = (String::new(), Vec::<String>::new());
    let mut pieces = sql.split(':');
    text.extend(pieces.next());
    for piece in pieces {
        let is_in_a_string = text.matches('\'').count() % 2 == 1;
        if is_in_a_string {
            text.extend([":", piece]);
            continue;
        }
        let rest = piece.trim_start_matches(|c: char| c.is_ascii_lowercase() || c == '_');
        let name = &piece[..piece.len() - rest.len()];
        let index = names.iter().position(|known| known == name).unwrap_or_else(|| {
            names.push(name.into());
            names.len() - 1
        });
        // SQLite compiles a statement again at each call if its plan could depend on a bare
        // parameter, as in `LIMIT ?`. That costs more than running it, and the `+` prevents it.
        text += &format!("(+?{}){rest}", index + 1);
    }
    (text, names)
}
