//! Picks, from a C compiler's command line, the flags that change what a file means.

use std::path::{Path, PathBuf};

use crate::Error;

/// Flags whose value, joined or next, is a directory or a file.
const PATHS: [&str; 8] =
    ["-I", "-isystem", "-iquote", "-idirafter", "-include", "-imacros", "-isysroot", "--sysroot"];
/// Other flags whose value may be the next argument.
const VALUED: [&str; 22] = [
    "-D",
    "-U",
    "-o",
    "-x",
    "-MF",
    "-MT",
    "-MQ",
    "-L",
    "-l",
    "-u",
    "-z",
    "-T",
    "-e",
    "-B",
    "-Xlinker",
    "-Xassembler",
    "-Xpreprocessor",
    "-Xclang",
    "-mllvm",
    "--param",
    "-target",
    "-arch",
];
/// Flags that gcc and clang both take, by how they start.
const MEANINGFUL: [&str; 25] = [
    "-Wno-",
    "-D",
    "-U",
    "-O",
    "-std=",
    "-ansi",
    "-pthread",
    "-nostdinc",
    "-m32",
    "-m64",
    "-march=",
    "-mavx",
    "-msse",
    "-mfma",
    "-fsigned-char",
    "-funsigned-char",
    "-fshort-enums",
    "-fpack-struct",
    "-fno-strict-aliasing",
    "-fwrapv",
    "-fno-strict-overflow",
    "-ftrapv",
    "-frounding-math",
    "-ffast-math",
    "--target=",
];

/// Whether the argument after `flag` is its value.
pub fn takes_value(flag: &str) -> bool {
    PATHS.contains(&flag) || VALUED.contains(&flag)
}

/// Whether the compiler is told that memory may be accessed through any type.
pub(crate) fn allows_punning(flags: &[String]) -> bool {
    flags.iter().any(|flag| flag == "-fno-strict-aliasing")
}

/// The flags of a compiler's `arguments` that parsing needs, with paths taken from `directory`.
pub fn flags_for_parsing(arguments: &[String], directory: &Path) -> Vec<String> {
    let mut flags = Vec::new();
    let mut arguments = arguments.iter();
    while let Some(flag) = arguments.next() {
        let value =
            takes_value(flag).then(|| arguments.next()).flatten().map_or("", String::as_str);
        if let Some((name, joined)) =
            PATHS.iter().find_map(|name| Some((name, flag.strip_prefix(name)?)))
        {
            let path = format!("{}{value}", joined.trim_start_matches('='));
            flags.extend([(*name).into(), directory.join(path).display().to_string()]);
        } else if MEANINGFUL.iter().any(|start| flag.starts_with(start)) {
            flags.push(format!("{flag}{value}"));
        } else if flag == "-fopenmp" || flag.starts_with("-fopenmp=") {
            // With the flag itself, libclang would hide the statements under each pragma.
            flags.push("-D_OPENMP=201511".into());
        }
    }
    flags
}

/// The flags that a `compile_commands.json`, or the one in a directory, lists for `file`.
pub fn flags_from_database(database: &Path, file: &Path) -> Result<Vec<String>, Error> {
    let database =
        if database.is_dir() { database.join("compile_commands.json") } else { database.into() };
    let fault = |what: String| Error::Database(format!("'{}' {what}", database.display()));
    let text = std::fs::read_to_string(&database)
        .map_err(|error| fault(format!("cannot be read: {error}")))?;
    let entries: Vec<serde_json::Value> = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| fault(format!("is not a compilation database: {error}")))?;
    let path = |entry: &serde_json::Value, key: &str| {
        PathBuf::from(entry[key].as_str().unwrap_or_default())
    };
    let directory =
        |entry| database.parent().unwrap_or(Path::new("")).join(path(entry, "directory"));
    let wanted = file.canonicalize().ok();
    let entry = entries.iter().find(|entry| {
        wanted.is_some() && directory(entry).join(path(entry, "file")).canonicalize().ok() == wanted
    });
    let entry = entry.ok_or_else(|| fault(format!("has no command for '{}'", file.display())))?;
    let arguments = match entry["arguments"].as_array() {
        Some(list) => list.iter().map(|argument| Some(argument.as_str()?.to_owned())).collect(),
        None => entry["command"].as_str().and_then(shlex::split),
    };
    let arguments: Vec<String> = arguments
        .ok_or_else(|| fault(format!("has a malformed command for '{}'", file.display())))?;
    Ok(flags_for_parsing(&arguments, &directory(entry)))
}
