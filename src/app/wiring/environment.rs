use std::collections::{BTreeMap, BTreeSet};

/// Changes to the environment that a program inherits.
#[derive(Debug, Clone, Default, serde::Deserialize)]
pub struct Environment {
    #[serde(rename = "env")]
    pub set: BTreeMap<String, String>,
    pub unset: BTreeSet<String>,
}

impl Environment {
    pub fn set(&mut self, name: &str, value: &str) {
        self.unset.remove(name);
        self.set.insert(name.into(), value.into());
    }

    /// Python and Node prefer a proxy variable in lower case, and Go prefers it in upper case.
    pub(super) fn set_both_cases(&mut self, name: &str, value: &str) {
        self.set(name, value);
        self.set(&name.to_lowercase(), value);
    }

    pub fn unset(&mut self, name: &str) {
        self.set.remove(name);
        self.unset.insert(name.into());
    }

    pub fn apply(&self, command: &mut std::process::Command) {
        for name in &self.unset {
            command.env_remove(name);
        }
        command.envs(&self.set);
    }

    /// For a POSIX shell to evaluate.
    pub fn as_shell(&self) -> String {
        let set = self.set.iter().map(|(name, value)| format!("export {name}='{}'\n", value.replace('\'', r"'\''")));
        self.unset.iter().map(|name| format!("unset {name}\n")).chain(set).collect()
    }

    /// As `docker run --env-file` reads it, with no quoting.
    pub fn as_env_file(&self) -> String {
        self.set.iter().map(|(name, value)| format!("{name}={value}\n")).collect()
    }
}
