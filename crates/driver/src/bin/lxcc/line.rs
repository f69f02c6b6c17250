//! A C compiler's command line, taken apart.

use std::path::{Path, PathBuf};

use lxopt_c_input::takes_value;

/// How far the compiler is to go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// It makes no code.
    Inspect,
    Compile,
    Link,
}

/// One argument, with its value if that is a separate word.
#[derive(Clone)]
pub struct Item {
    pub words: Vec<String>,
    pub is_c_source: bool,
}

#[derive(Clone)]
pub struct Line(pub Vec<Item>);

impl Item {
    pub fn flag(word: impl Into<String>) -> Self {
        Self { words: vec![word.into()], is_c_source: false }
    }

    fn is_input(&self) -> bool {
        !self.words[0].starts_with('-')
    }

    fn is_for_linker(&self) -> bool {
        let starts = [
            "-l",
            "-L",
            "-Wl,",
            "-Xlinker",
            "-o",
            "-shared",
            "-static",
            "-rdynamic",
            "-pie",
            "-no-pie",
        ];
        self.is_input() || starts.iter().any(|start| self.words[0].starts_with(start))
    }
}

impl Line {
    /// Reads `arguments`, and the files that `@file` arguments name.
    pub fn new(arguments: Vec<String>) -> Self {
        let from_file =
            |word: &String| shlex::split(&std::fs::read_to_string(word.strip_prefix('@')?).ok()?);
        let mut words =
            arguments.into_iter().flat_map(|word| from_file(&word).unwrap_or_else(|| vec![word]));
        let (mut items, mut language) = (Vec::new(), String::from("none"));
        while let Some(word) = words.next() {
            let is_c = language == "c" || language == "none" && word.ends_with(".c");
            let is_c_source = is_c && !word.starts_with('-');
            let value = takes_value(&word).then(|| words.next()).flatten();
            if let Some(joined) = word.strip_prefix("-x") {
                language = value.clone().unwrap_or(joined.into());
            }
            items.push(Item { words: std::iter::once(word).chain(value).collect(), is_c_source });
        }
        Self(items)
    }

    pub fn words(&self) -> Vec<String> {
        self.0.iter().flat_map(|item| item.words.clone()).collect()
    }

    pub fn has(&self, flags: &[&str]) -> bool {
        self.0.iter().any(|item| flags.contains(&item.words[0].as_str()))
    }

    /// The value of the last `flag`, joined to it or not.
    pub fn value(&self, flag: &str) -> Option<&str> {
        self.0.iter().rev().find_map(|item| {
            let joined = item.words[0].strip_prefix(flag)?;
            Some(item.words.get(1).map_or(joined, String::as_str))
        })
    }

    pub fn stage(&self) -> Stage {
        if self.has(&["-E", "-M", "-MM", "-fsyntax-only", "-###", "-"])
            || !self.0.iter().any(Item::is_input)
        {
            Stage::Inspect
        } else if self.has(&["-c", "-S"]) {
            Stage::Compile
        } else {
            Stage::Link
        }
    }

    pub fn inputs(&self) -> impl Iterator<Item = &Item> {
        self.0.iter().filter(|item| item.is_input())
    }

    pub fn filtered(&self, keep: impl Fn(&Item) -> bool) -> Self {
        Self(self.0.iter().filter(|item| keep(item)).cloned().collect())
    }

    pub fn with<'a>(mut self, words: impl IntoIterator<Item = &'a str>) -> Self {
        let added = Self::new(words.into_iter().map(String::from).collect());
        self.0.extend(added.0);
        self
    }

    /// The same line with `input` as its only input.
    pub fn for_input(&self, input: &Item) -> Self {
        self.filtered(|item| !item.is_input() || item.words == input.words)
    }

    /// From a line that links, one that compiles `source` to `object`.
    pub fn compiling(&self, source: &Item, object: &str) -> Self {
        let program = self.value("-o").unwrap_or("a.out");
        let mut line = self.filtered(|item| !item.is_for_linker() || item.words == source.words);
        if self.has(&["-MD", "-MMD"]) {
            let file = self.dependency_file(Path::new(&source.words[0])).unwrap_or_default();
            line = line.with(["-MF", &file.to_string_lossy()]);
            if self.value("-MT").or(self.value("-MQ")).is_none() {
                line = line.with(["-MQ", program]);
            }
        }
        line.with(["-c", "-o", object])
    }

    /// The same flags, to preprocess to standard output.
    pub fn preprocessing(&self) -> Self {
        let writes_file = |item: &Item| {
            ["-o", "-M", "-Wp,-M"].iter().any(|start| item.words[0].starts_with(start))
        };
        self.filtered(|item| !writes_file(item) && !matches!(item.words[0].as_str(), "-c" | "-S"))
            .with(["-E", "-P"])
    }

    /// Where the compiler writes the rule for `make`, if it does.
    pub fn dependency_file(&self, source: &Path) -> Option<PathBuf> {
        let passed_on = self.value("-Wp,-MD,").or(self.value("-Wp,-MMD,"));
        if let Some(file) = passed_on.and_then(|rest| rest.split(',').next()) {
            return Some(file.into());
        }
        let by_name = || {
            Some(
                self.value("-o")
                    .map(Path::new)
                    .or(source.file_name().map(Path::new))?
                    .with_extension("d"),
            )
        };
        self.has(&["-MD", "-MMD"])
            .then(|| self.value("-MF").map(PathBuf::from).or_else(by_name))
            .flatten()
    }
}
