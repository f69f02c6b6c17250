//! The fixed helpers of the output, for buffers, threads and ranks.

use lxopt_ir::Scalar;

use crate::unit::Unit;

/// Each section starts with `/// name`, and uses the sections whose names it mentions.
const SECTIONS: &str = include_str!("runtime.h");

fn sections() -> impl Iterator<Item = (&'static str, &'static str)> {
    SECTIONS.split("/// ").skip(1).filter_map(|section| section.split_once('\n'))
}

impl Unit<'_> {
    /// The helper `name` of `runtime.h`.
    pub fn runtime(&self, name: &str) -> String {
        self.helper(name, || {
            let (_, text) =
                sections().find(|section| section.0 == name).expect("a section of runtime.h");
            let words: Vec<_> =
                text.split(|c: char| !c.is_alphanumeric() && !"_$".contains(c)).collect();
            for (used, _) in
                sections().filter(|(used, _)| words.contains(&format!("${used}").as_str()))
            {
                self.runtime(used);
            }
            text.trim_end().replace("int64_t", &self.scalar_type(Scalar::Index))
        })
    }
}
