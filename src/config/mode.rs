use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Replay what is recorded; ask the provider for the rest and store it
    #[default]
    Auto,
    /// Replay only; anything else is a miss
    Replay,
    /// As auto, but ask again where an answer is carried over or too old
    Refresh,
    /// Ask the provider for everything and store it
    Record,
    /// Ask the provider for everything and store nothing
    Live,
}

impl std::fmt::Display for Mode {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        clap::ValueEnum::to_possible_value(self).map_or(Ok(()), |value| formatter.write_str(value.get_name()))
    }
}
