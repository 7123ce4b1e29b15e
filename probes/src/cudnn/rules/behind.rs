//! A faulty copy on the search path that hides a good one, for a target that has none of its own.

use super::{Case, absent, shadowed};
use crate::Finding;
use crate::cudnn::{Install, names};
use crate::loader::{Candidate, Rule};

/// Makes taking the faulty copy off the path the first remedy, since that is the smallest change.
pub(super) fn prefer_good_copy(case: &Case<'_>, mut finding: Finding) -> Finding {
    let applies = finding.fails() && finding.code.id != shadowed::CUDNN_SHADOWED.id;
    let Some((in_the_way, good)) = applies.then(|| hidden_copy(case)).flatten() else { return finding };
    finding.remedies.splice(0..0, case.supplier.avoiding_all(in_the_way));
    finding.because(format!("Behind it is {}, which is whole.", good.description()))
}

/// The entries that come before the first good copy, and that copy.
pub(super) fn hidden_copy<'a>(case: &Case<'a>) -> Option<(Vec<Candidate>, &'a Install)> {
    let (cudnn, needs) = (case.cudnn, &case.target.needs);
    let asks_by_name = needs.front_name.as_ref().is_some_and(|name| !std::path::Path::new(name).is_absolute());
    let major = needs.cudnn.as_ref().filter(|_| cfg!(unix) && asks_by_name && case.own().is_none())?.major();
    let is_good = |install: &&Install| install.is_sound() && absent::is_usable(case, install);
    let on_path = cudnn.library_path.iter().filter_map(|entry| Some((entry, cudnn.install_in(entry, major)?)));
    let of_system = cudnn.configured.iter().filter_map(|folder| cudnn.install_in(folder, major));
    let good = on_path.clone().map(|(_, install)| install).chain(of_system).find(is_good)?;
    let in_the_way: Vec<Candidate> = on_path
        .take_while(|(_, install)| install.place != good.place)
        .map(|(entry, _)| Candidate {
            path: entry.join(names::front(major)),
            rule: Rule::LibraryPath,
            defect: None,
            is_relative: false,
        })
        .collect();
    (!in_the_way.is_empty()).then_some((in_the_way, good))
}
