//! The reports of a run's shards, added up to the report of the whole run.

use super::{Extent, Report, Shard, VERSION};

#[derive(Debug, thiserror::Error)]
pub enum MergeError {
    #[error("{file} is not a report of `dubtape test --json`: {cause}")]
    NotAReport { file: String, cause: serde_json::Error },
    #[error("{0} was written by a newer dubtape; upgrade to read it")]
    Newer(String),
    #[error("{0} and {1} are not shards of one run: their mode, selection or number of shards differs")]
    DifferentRuns(String, String),
    #[error("{0} and {1} are the same shard")]
    Twice(String, String),
    #[error("the report of shard {index}/{count} is missing")]
    Missing { index: usize, count: usize },
}

impl Report {
    pub fn from_json(file: &str, text: &str) -> Result<Self, MergeError> {
        #[derive(serde::Deserialize)]
        struct Versioned {
            version: u32,
        }
        let invalid = |cause| MergeError::NotAReport { file: file.to_owned(), cause };
        if serde_json::from_str::<Versioned>(text).map_err(invalid)?.version > VERSION {
            return Err(MergeError::Newer(file.to_owned()));
        }
        serde_json::from_str(text).map_err(invalid)
    }
}

/// Takes each report with its file's name. Every shard must be there, so that a job that was lost cannot pass.
pub fn merge(mut reports: Vec<(String, Report)>) -> Result<Report, MergeError> {
    let shard = |report: &Report| report.shard.unwrap_or(Shard { index: 1, count: 1 });
    reports.sort_by_key(|(_, report)| shard(report).index);
    for [(file, report), (other_file, other)] in reports.array_windows() {
        if (report.mode, &report.selection, shard(report).count) != (other.mode, &other.selection, shard(other).count) {
            return Err(MergeError::DifferentRuns(file.clone(), other_file.clone()));
        } else if shard(report) == shard(other) {
            return Err(MergeError::Twice(file.clone(), other_file.clone()));
        }
    }
    let count = reports.first().map_or(1, |(_, report)| shard(report).count);
    let is_there = |index: &usize| reports.get(index - 1).is_some_and(|(_, report)| shard(report).index == *index);
    if let Some(index) = (1..=count).find(|index| !is_there(index)) {
        return Err(MergeError::Missing { index, count });
    }
    let whole = reports.into_iter().map(|(_, report)| report).reduce(|mut whole, report| {
        whole.seconds = whole.seconds.max(report.seconds);
        whole.ended = whole.ended.min(report.ended);
        whole.sound &= report.sound;
        whole.filtered |= report.filtered;
        whole.scenarios.extend(report.scenarios);
        whole
    });
    let mut whole = whole.ok_or(MergeError::Missing { index: 1, count })?;
    whole.scenarios.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(Report { shard: None, extent: Extent::of(whole.filtered, None), ..whole })
}
