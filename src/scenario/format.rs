//! A scenario file's keys. Their comments are the help that an editor shows.

use std::time::Duration;

use schemars::JsonSchema;
use serde::de::{self, Deserialize};

use super::expect::{Expect, Grade};
use super::reader::Ordered;
use crate::config::units::{Share, Time};
use crate::scope::script::{Fault, Turn};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

/// An end-to-end test of a program that calls a model.
#[derive(Debug, Clone, Default, serde::Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Scenario {
    /// What this scenario shows.
    pub description: Option<String>,
    pub tags: Vec<String>,
    /// The group that reports count it in. By default, its folder under `scenarios`.
    pub category: Option<String>,
    /// 0 is the most important. `--priority N` selects those from 0 to N.
    pub priority: Option<u32>,
    /// The requirements that this scenario tests.
    pub covers: Vec<String>,
    /// Scenarios that must pass first. The files that they changed in their workspaces are copied into this one's.
    pub needs: Vec<String>,
    /// The variables that must be set to ask a provider. In live mode, the scenario is skipped without them.
    pub keys: Vec<String>,
    /// Ends the whole process tree. Set-up and tear-down each get as long again. By default, 5m.
    pub timeout: Option<Time>,
    /// Variables for every command.
    pub env: Ordered<String>,
    /// Run in a fresh folder with a copy of these folders' contents. `[]` gives an empty one.
    pub workspace: Option<Vec<String>>,
    /// A shell command that must succeed first.
    pub setup: Option<String>,
    /// The shell command under test.
    pub run: String,
    /// A shell command that runs last, whatever happened.
    pub teardown: Option<String>,
    /// Marks `run` as an HTTP service: a path on `$PORT`, or a whole URL, that answers 2xx once it is ready.
    pub ready: Option<String>,
    /// Short for a one-item `steps`.
    pub stdin: Option<String>,
    /// What is sent to the program, in order.
    pub steps: Vec<Step>,
    pub expect: Expect,
    pub golden: Golden,
    /// Written turns in place of a provider.
    pub script: Option<Vec<Turn>>,
    pub faults: Vec<Fault>,
    /// Run once for each combination of these axes.
    pub matrix: Ordered<Axis>,
    /// Run several times, and pass if enough of them do.
    pub trials: Option<Trials>,
    /// How often to try again after a failure, in the modes `live` and `record`.
    pub retries: Option<u32>,
}

/// One line of a conversation, or one request to a service.
#[derive(Debug, Clone, Default, serde::Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Step {
    /// Text for the program's input. A line break is added unless it ends in one.
    pub stdin: Option<String>,
    /// A method and a path, such as `POST /chat`.
    pub http: Option<String>,
    pub headers: Ordered<String>,
    /// Text is sent as it is, and anything else as JSON.
    pub body: Option<serde_json::Value>,
    /// The step ends when its output holds this text.
    pub wait: Option<String>,
    /// What must hold for this step alone.
    pub expect: Option<Expect>,
}

/// What the golden leaves out.
#[derive(Debug, Clone, Default, serde::Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Golden {
    /// `false` leaves out the program's output, or a service's answers.
    pub output: Option<bool>,
    /// Globs of workspace files to leave out.
    pub ignore: Vec<String>,
}

#[derive(Debug, Clone, Copy, serde::Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Trials {
    pub count: u32,
    /// The share that must pass. By default, all.
    #[serde(default)]
    pub pass: Option<Share>,
}

/// A list of values for the variable of this name, or named sets of variables.
#[derive(Debug, Clone, JsonSchema)]
#[schemars(untagged)]
pub enum Axis {
    Values(Vec<String>),
    Named(Ordered<Ordered<String>>),
}

impl Scenario {
    pub fn timeout(&self) -> Duration {
        self.timeout.map_or(DEFAULT_TIMEOUT, |time| time.0)
    }

    /// Each combination of the matrix, as the end of a scope's name and its variables. Without a matrix there is one.
    pub fn cells(&self) -> Vec<(String, Vec<(String, String)>)> {
        self.matrix.0.iter().fold(vec![Default::default()], |cells, (name, axis)| {
            let choices: Vec<(&String, Vec<(String, String)>)> = match axis {
                Axis::Values(values) => {
                    values.iter().map(|value| (value, vec![(name.clone(), value.clone())])).collect()
                }
                Axis::Named(sets) => sets.0.iter().map(|(label, set)| (label, set.0.clone())).collect(),
            };
            let pairs = cells.iter().flat_map(|cell| choices.iter().map(move |choice| (cell, choice)));
            pairs.map(|((path, env), (label, set))| (format!("{path}/{label}"), [&env[..], set].concat())).collect()
        })
    }

    /// Each `expect` with its path in the file.
    pub fn expectations(&self) -> impl Iterator<Item = (Vec<String>, &Expect)> {
        let steps = self.steps.iter().enumerate().filter_map(|(index, step)| {
            Some((vec!["steps".into(), index.to_string(), "expect".into()], step.expect.as_ref()?))
        });
        steps.chain([(vec!["expect".into()], &self.expect)])
    }

    pub fn grades(&self) -> Vec<&Grade> {
        let mut grades = Vec::new();
        for (path, matcher) in self.expectations().flat_map(|(_, expect)| expect.matchers()) {
            matcher.walk(path, &mut |_, matcher| grades.extend(&matcher.grade));
        }
        grades
    }
}

impl Step {
    pub fn method_and_path(&self) -> Option<(http::Method, http::uri::PathAndQuery)> {
        let (method, path) = self.http.as_ref()?.trim().split_once(' ')?;
        let path = Some(path.trim()).filter(|path| path.starts_with('/'))?;
        Some((method.to_uppercase().parse().ok()?, path.parse().ok()?))
    }
}

impl Trials {
    /// How many trials must pass.
    pub fn needed(&self) -> u32 {
        // 0.7 × 10 is a hair over 7 in floating point.
        self.pass.map_or(self.count, |share| (share.0 * f64::from(self.count) - 1e-9).ceil() as u32)
    }
}

impl Axis {
    pub fn size(&self) -> usize {
        match self {
            Self::Values(values) => values.len(),
            Self::Named(sets) => sets.0.len(),
        }
    }
}

/// An untagged enum would read the values before it knows that they are text.
impl<'de> Deserialize<'de> for Axis {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Axis;

            fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                formatter.write_str("a list of values, or named sets of variables")
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, values: A) -> Result<Axis, A::Error> {
                Vec::deserialize(de::value::SeqAccessDeserializer::new(values)).map(Axis::Values)
            }

            fn visit_map<A: de::MapAccess<'de>>(self, sets: A) -> Result<Axis, A::Error> {
                Ordered::deserialize(de::value::MapAccessDeserializer::new(sets)).map(Axis::Named)
            }
        }

        deserializer.deserialize_any(Visitor)
    }
}
