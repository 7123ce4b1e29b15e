//! The `requirements` probe: the conditions of `--require`, held against the other probes' facts.

mod requirement;

use serde_json::{Map, json};

use crate::cudnn::{Cudnn, Supplier};
use crate::driver::{Driver, Gpu};
use crate::fix::Remedy;
use crate::programs::Programs;
use crate::toolkit::Toolkit;
use crate::wording::{counted, distinct, listed};
use crate::{Code, Context, Facts, Finding, Outcome, Probe, Unchecked, Version};
pub use requirement::Requirement;
use requirement::Subject;

static NOT_MET: Code = Code {
    id: "requirement-not-met",
    title: "The machine does not meet a --require.",
    explanation: "Whoever started the check asked for more than a working cuDNN: a release, a driver, or a number or \
        kind of GPUs. Only the GPUs that programs can see are counted, and each of them must qualify.",
    cure: "Install what is required, run on a machine that has it, or relax the requirement. Under a scheduler, ask \
        for more GPUs in the job: do not change CUDA_VISIBLE_DEVICES.",
    signatures: &[],
};

/// What the other probes found for each requirement.
pub struct Requirements {
    answers: Vec<(Requirement, Result<Answer, String>)>,
    device_filter: Option<String>,
}

struct Answer {
    met: bool,
    /// What was found, as a clause. Where something falls short, only that.
    found: String,
}

impl Probe for Requirements {
    const NAME: &'static str = "requirements";
    const ABOUT: &'static str = "the conditions of --require, when there are any";
    const CODES: &'static [&'static Code] = &[&NOT_MET];

    fn observe(context: &Context) -> Self {
        let answered = |requirement: &Requirement| (requirement.clone(), answer(context, requirement));
        Self {
            answers: context.options.requirements.iter().map(answered).collect(),
            device_filter: context.host.text_variable("CUDA_VISIBLE_DEVICES"),
        }
    }

    fn judge(&self, observed: &Facts<'_>) -> Outcome {
        let mut outcome = Outcome::checked(format!("met: {}", listed(self.answers.iter().map(|(asked, _)| asked))));
        let (mut facts, mut unknown) = (Map::new(), Vec::new());
        for (requirement, answer) in &self.answers {
            facts.insert(requirement.to_string(), json!(answer.as_ref().ok().map(|answer| answer.met)));
            match answer {
                Ok(Answer { met: true, found }) => outcome.details.push(format!("{requirement}: {found}")),
                Ok(Answer { met: false, found }) => outcome.findings.push(self.unmet(requirement, found, observed)),
                Err(reason) => unknown.push(format!("{requirement}, since {reason}")),
            }
        }
        // Never merely blocked, or waiving what is in its way would let a requirement pass.
        if !unknown.is_empty() {
            (outcome.unchecked, outcome.summary) = (Some(Unchecked::Unknown), unknown.join("; "));
        }
        Outcome { facts: facts.into(), ..outcome }
    }
}

impl Requirements {
    fn unmet(&self, requirement: &Requirement, found: &str, facts: &Facts<'_>) -> Finding {
        let cure = match requirement.subject {
            Subject::Cudnn => "Install a cuDNN release that meets it, with the installer that put this one there.",
            Subject::Driver | Subject::Cuda => "Install a driver that meets it, or use a machine that has one.",
            Subject::Toolkit => "Install a CUDA toolkit that meets it, and point CUDA_HOME at it.",
            Subject::Compute | Subject::Memory => "Run on GPUs that meet it. Under a scheduler, ask for that model.",
            Subject::Gpus => "Run with that many GPUs. Under a scheduler, ask for them in the job.",
            Subject::Headers => "Install the development files of the same cuDNN release, such as its -dev package.",
        };
        let filter = self.device_filter.as_ref().filter(|_| requirement.subject == Subject::Gpus);
        NOT_MET
            .fail(format!("the requirement {requirement} is not met: {found}"))
            .with_evidence(
                filter
                    .map(|devices| format!("CUDA_VISIBLE_DEVICES is '{devices}', which decides the GPUs that count.")),
            )
            .remedy(cudnn_upgrade(requirement, facts).unwrap_or_else(|| Remedy::new(cure)))
    }
}

/// Commands are given only where no framework's own pin, and no other condition, could object.
fn cudnn_upgrade(requirement: &Requirement, facts: &Facts<'_>) -> Option<Remedy> {
    let on_cudnn = facts.options().requirements.iter().filter(|other| other.subject == Subject::Cudnn).count();
    let least = requirement.least().filter(|_| requirement.subject == Subject::Cudnn && on_cudnn == 1)?;
    let programs = facts
        .get::<Programs>()
        .filter(|programs| matches!(&*programs.targets, [only] if only.framework().is_none()))?;
    Supplier::new(facts, programs, 0).upgrading_to(least)
}

/// Whether the requirement is met, or why nobody can tell.
fn answer(context: &Context, requirement: &Requirement) -> Result<Answer, String> {
    let no_gpu = context.options.no_gpu;
    let release = |what: &str, version: &Version| (version.clone(), format!("{what} {version}"));
    let driver_release = |what, pick: fn(&Driver) -> &Option<Version>| {
        let reason =
            if no_gpu { "--no-gpu was given without a known --assume-driver" } else { "the driver did not say" };
        Ok::<_, String>(vec![release(what, pick(facts_of(context)?).as_ref().ok_or(reason)?)])
    };
    let measured: Vec<(Version, String)> = match requirement.subject {
        Subject::Cudnn => cudnn(context)?
            .versions(requirement.precision())
            .iter()
            .map(|version| release("cuDNN is", version))
            .collect(),
        Subject::Headers => {
            let problem = cudnn(context)?.headers_problem();
            return Ok(Answer {
                met: problem.is_none(),
                found: problem.unwrap_or_else(|| "they match the library".into()),
            });
        }
        Subject::Driver => driver_release("the driver is", |driver| &driver.version)?,
        Subject::Cuda => driver_release("the driver runs CUDA up to", |driver| &driver.cuda)?,
        Subject::Toolkit => match facts_of::<Toolkit>(context)?.in_use_version() {
            Some(version) => vec![release("the toolkit in use is", version)],
            None => return Ok(Answer { met: false, found: "no CUDA toolkit of a known release is in use".into() }),
        },
        Subject::Gpus | Subject::Memory if no_gpu => return Err("--no-gpu leaves the GPUs out".into()),
        Subject::Gpus => {
            let count = gpus(context)?.len();
            vec![(Version::new(&[count as u32]), format!("programs see {}", counted(count, "GPU")))]
        }
        Subject::Compute => {
            let capability = |gpu: &Gpu| Version::new(&[gpu.capability.major, gpu.capability.minor]);
            gpus(context)?
                .iter()
                .map(|gpu| release(&format!("{} has capability", gpu.name), &capability(gpu)))
                .collect()
        }
        Subject::Memory => {
            let memory = |gpu: &Gpu| {
                let (amount, unit) =
                    requirement.in_unit(gpu.memory.ok_or("the driver did not say how much a GPU has")?);
                Ok::<_, String>((amount.clone(), format!("{} has {amount} {unit}", gpu.name)))
            };
            gpus(context)?.iter().map(memory).collect::<Result<_, _>>()?
        }
    };
    if let Some((_, clause)) = measured.iter().find(|(value, _)| requirement.is_too_precise_for(value)) {
        return Err(format!("{clause}, and nothing says more exactly"));
    }
    let met = measured.iter().all(|(value, _)| requirement.accepts(value));
    let telling = measured.iter().filter(|(value, _)| requirement.accepts(value) == met);
    Ok(Answer { met, found: listed(distinct(telling.map(|(_, clause)| clause))) })
}

fn facts_of<P: Probe>(context: &Context) -> Result<&P, String> {
    context.need().ok_or_else(|| format!("the {} probe did not run", P::NAME))
}

fn cudnn(context: &Context) -> Result<&Cudnn, String> {
    Some(facts_of::<Cudnn>(context)?)
        .filter(|cudnn| !cudnn.versions(3).is_empty())
        .ok_or_else(|| "no cuDNN was found".into())
}

/// At least one.
fn gpus(context: &Context) -> Result<&[Gpu], String> {
    let driver: &Driver = facts_of(context)?;
    match (context.options.no_gpu, driver.gpus.is_empty()) {
        (true, true) => Err("--no-gpu was given without --assume-gpu".into()),
        (false, none) if none || driver.working_libcuda.is_none() => Err("CUDA finds no working GPU".into()),
        _ => Ok(&driver.gpus),
    }
}
