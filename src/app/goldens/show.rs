//! `show`: a scope's cassettes as a transcript.

use super::{Error, bills, known};
use crate::app::{Project, session};
use crate::cassette::{self, Call, Folder, ScopeName};
use crate::golden::transcript;
use crate::report::changes::Inspection;
use crate::report::cost;

pub fn inspect(project: &Project, scope: &ScopeName) -> Result<Inspection, Error> {
    let (cassettes, prices) = (project.config.cassettes(), &project.config.prices);
    let calls = session::offline_engine(project)?.stored_calls(Folder::new(&cassettes, scope), scope)?;
    if calls.is_empty() {
        return Err(Error::NoCassettes { name: scope.to_string(), known: known(&cassette::scopes(&cassettes)) });
    }
    let remark = |call: &Call| {
        let used = cost::of_call(&bills::of_call(call, prices)?);
        Some(if call.carried_over { format!("carried over; {used}") } else { used })
    };
    let bill = bills::of_folder(&Folder::new(&cassettes, scope), prices)?;
    Ok(Inspection {
        scope: scope.to_string(),
        facts: cost::facts(&bill),
        notes: bills::carried_over_note(bill.carried_over, Vec::new()).into_iter().collect(),
        transcript: transcript::scrub(&transcript::render_with_remarks(&calls, &[], &remark), &project.gate)
            .to_string(),
    })
}
