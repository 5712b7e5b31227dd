use super::change::Diff;

/// How a run's transcript compared with its golden.
#[derive(Debug, Clone, Default)]
pub enum Outcome {
    /// The scope has no golden, or the run is not fit to be compared with it.
    #[default]
    NotCompared,
    Same,
    /// There was none, and now there is.
    Written,
    /// There is none, and this run may not write it. A pending one is left.
    Missing,
    /// A pending golden is left.
    Changed(Box<Diff>),
}

impl Outcome {
    pub fn fails(&self) -> bool {
        matches!(self, Self::Missing | Self::Changed(_))
    }
}
