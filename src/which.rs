//! `which`: every cuDNN on the machine, who gets which, and why.

use model::cudnn::CudnnCopy;
use model::paths::{file_name, folder_of};
use model::report::rows;
use model::search::{FoundBy, LoadError, Search};
use model::system::Os;
use model::target::Target;
use model::wording::{distinct, listed};
use model::{Case, Unchecked};

use crate::arguments::Scope;
use crate::error::NO_VERDICT;
use crate::pipeline::Examination;
use crate::probes::Registry;
use crate::redaction::{Audience, Redactor};
use crate::{check, output};

/// Lists, and does not judge: the status is 0 unless a target cannot be read.
pub fn which(registry: &Registry, scope: &Scope, verbose: bool) -> crate::Result<u8> {
    let mut options = scope.options(registry)?;
    // Which file a program gets does not depend on the driver.
    (options.request.list_all, options.request.no_gpu) = (true, true);
    options.only = vec![rows::PROGRAMS.to_owned(), rows::CUDNN.to_owned()];
    let Examination { snapshot, rows, .. } = check::examine(registry, &options);
    let (cases, mut lines) = (snapshot.cases().collect::<Vec<_>>(), Vec::new());
    if let Some(inventory) = snapshot.inventory.seen() {
        lines.push(if inventory.copies.is_empty() { "No cuDNN was found." } else { "Copies" }.to_owned());
        lines.extend(inventory.copies.iter().flat_map(|copy| copy_and_users(snapshot.os(), copy, &cases)));
        for case in &cases {
            lines.extend([String::new()].into_iter().chain(choice(case)));
            if verbose {
                lines.extend(searches(case.target).flat_map(|search| steps(case.os, search)));
            }
        }
    }
    let unread =
        rows.iter().filter(|row| options.selects(row.name) && row.description.unchecked == Some(Unchecked::Unknown));
    let reasons = distinct(unread.map(|row| &row.description.summary));
    lines.extend(reasons.iter().flat_map(|reason| [String::new(), format!("Not checked: {reason}")]));
    let redactor = Redactor::here(registry, Audience::User);
    output::print(&lines.iter().map(|line| redactor.text(line) + "\n").collect::<String>())?;
    Ok(if reasons.is_empty() { 0 } else { NO_VERDICT })
}

fn copy_and_users(os: Os, copy: &CudnnCopy, cases: &[Case<'_>]) -> [String; 2] {
    let gets_it = |case: &&Case<'_>| {
        case.cudnn.files.iter().any(|file| file.place == copy.place && file.major == Some(copy.major))
    };
    let users: Vec<&str> = cases.iter().filter(gets_it).map(|case| case.target.who()).collect();
    let usage = if users.is_empty() { "not used".to_owned() } else { format!("used by {}", listed(distinct(users))) };
    let state = match copy {
        _ if copy.is_lone_front => "; the front library only",
        _ if !copy.is_sound(os) => "; not whole",
        _ => "",
    };
    let cuda = copy.cuda.map_or_else(|| "?".to_owned(), |cuda| cuda.to_string());
    [
        format!("  {:<8} CUDA {cuda:<3} {}", copy.release(), copy.folder.display()),
        format!("{:20}from {}{state}; {usage}", "", copy.owner),
    ]
}

/// What the target gets, with one line for each folder that its files come from.
fn choice(&Case { target, cudnn, os, .. }: &Case<'_>) -> Vec<String> {
    let who = target
        .prelude
        .as_ref()
        .map_or_else(|| target.who().to_owned(), |line| format!("{}, after `{line}`,", target.who()));
    let headline = match cudnn.version() {
        _ if target.needs.cudnn.is_none() => format!("{who} uses no cuDNN"),
        Some(version) if cudnn.failure().is_none() => format!("{who} gets cuDNN {version}"),
        Some(version) => format!("{who} gets cuDNN {version}, which does not load whole"),
        None if cudnn.files.is_empty() => format!("{who} finds no {}", target.needs.cudnn_in_words()),
        None => format!("{who} gets a cuDNN that does not load"),
    };
    let folders = distinct(cudnn.files.iter().map(|file| folder_of(&file.path)));
    let from = |folder: &&std::path::Path| {
        let files: Vec<_> = cudnn.files.iter().filter(|file| folder_of(&file.path) == *folder).collect();
        let what = match files.as_slice() {
            _ if folders.len() == 1 => "from".to_owned(),
            [only] => format!("{} from", file_name(&only.path)),
            several => format!("{} files from", several.len()),
        };
        let mapped = target.mapped(&files[0].path).filter(|file| file.found_by != FoundBy::AlreadyLoaded);
        format!(
            "  {what} {}{}",
            folder.display(),
            mapped.map(|mapped| format!(", found through {}", mapped.found_by.in_words(os))).unwrap_or_default()
        )
    };
    [headline].into_iter().chain(folders.iter().map(from)).collect()
}

/// The search for each of cuDNN's files, and those that failed.
fn searches(target: &Target) -> impl Iterator<Item = &Search> {
    target.prediction.searches.iter().chain(target.prediction.errors.iter().filter_map(LoadError::search))
}

fn steps(os: Os, search: &Search) -> Vec<String> {
    let requester = search.requester.as_deref().map_or_else(|| "the program".to_owned(), file_name);
    let title = format!("  {requester} asks for {}:", search.name.display());
    [title].into_iter().chain(search.steps(os).map(|step| format!("    {step}"))).collect()
}
