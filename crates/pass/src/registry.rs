//! The passes and named pipelines that a tool offers.

use indexmap::IndexMap;

use crate::PassInfo;

/// Passes and named pipelines, in the order of their registration.
#[derive(Clone, Debug, Default)]
pub struct Registry {
    passes: IndexMap<&'static str, PassInfo>,
    pipelines: IndexMap<&'static str, &'static str>,
}

impl Registry {
    /// Adds a pass, or replaces the one of the same name.
    pub fn with(mut self, pass: PassInfo) -> Self {
        self.passes.insert(pass.name, pass);
        self
    }

    /// Lets `name` stand for the pipeline `text`, which may name passes only.
    pub fn with_pipeline(mut self, name: &'static str, text: &'static str) -> Self {
        self.pipelines.insert(name, text);
        self
    }

    /// The pass of that name.
    pub fn pass(&self, name: &str) -> Option<&PassInfo> {
        self.passes.get(name)
    }

    /// Every pass.
    pub fn passes(&self) -> impl Iterator<Item = &PassInfo> {
        self.passes.values()
    }

    /// The text of the pipeline of that name.
    pub fn pipeline(&self, name: &str) -> Option<&'static str> {
        self.pipelines.get(name).copied()
    }

    /// The name and text of every pipeline.
    pub fn pipelines(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.pipelines.iter().map(|(name, text)| (*name, *text))
    }
}
