//! `report` and `show`: writing the file for a ticket, and reading it on another machine.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use cudnn_doctor_probes::Registry;

use crate::arguments::{Check, Rendering};
use crate::error::Result;
use crate::formats::{self, markdown, phrases};
use crate::redaction::{Audience, Redactor};
use crate::{check, input, output, saved};

pub fn report(registry: &Registry, check: &Check, destination: Option<&Path>) -> Result<()> {
    let report = Redactor::here(registry, Audience::Public).report(&check::judged(registry, check, true)?);
    let page = markdown::with_data(&report);
    let file = match output::named_file(destination) {
        Some(file) => output::deliver(Some(file), &page).map(|()| file.to_owned())?,
        None if destination.is_some() => return output::print(&page),
        None => write_under_a_free_name(&page)?,
    };
    output::remark(&phrases::conclusion(&report));
    output::remark("Read this file, then attach it to your ticket. Host and user names are hidden in it:");
    // The name alone is the result, for a script that uploads the file.
    if file.is_file() && !file.is_symlink() { output::print(&format!("{}\n", file.display())) } else { Ok(()) }
}

fn write_under_a_free_name(page: &str) -> Result<PathBuf> {
    let mut file = PathBuf::from("cudnn-doctor-report.md");
    let mut draft = output::draft_beside(&file, page).map_err(output::failed_write(&file))?;
    for number in 2_u64.. {
        match draft.persist_noclobber(&file) {
            Ok(_) => break,
            Err(refused) if refused.error.kind() == ErrorKind::AlreadyExists => draft = refused.file,
            Err(refused) => return Err(output::failed_write(&file)(refused.error)),
        }
        file = format!("cudnn-doctor-report-{number}.md").into();
    }
    Ok(file)
}

pub fn show(registry: &Registry, file: &Path, rendering: &Rendering) -> Result<()> {
    let report = saved::read(file).map_err(|refusal| input::unreadable(file, refusal))?;
    formats::write(registry, rendering, |audience| Redactor::elsewhere(registry, audience).report(&report))
}
