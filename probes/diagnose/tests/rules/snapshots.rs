//! A healthy machine as a snapshot, and ways to reach its parts.

use std::path::{Path, PathBuf};

use model::child::{ChildRun, Ending, WorkerStep};
use model::cudnn::{CudnnCopy, CudnnFile, CudnnUse, Inventory, LoadFailure, Prediction, RealLoad, names, parts};
use model::driver::{
    Access, Card, Device, DeviceFile, Driver, DriverDetails, DriverLibrary, DriverReply, Kernel, KernelModule,
};
use model::gpu::Capability;
use model::search::{Candidate, Defect, FoundBy, LoadError, PathEntry, Search};
use model::target::{Needs, Target};
use model::toolkit::CudaUse;
use model::{Observation, Os, Programs, Snapshot, Version};

/// The folder of the cuDNN that a healthy machine's program gets.
pub const HOME: &str = "/cudnn/lib";

/// An RTX 4090 with driver 570.86, and a program named `app` that loads cuDNN 9.10.2 for CUDA 12.
pub fn healthy(os: Os) -> Snapshot {
    let target = Target {
        name: "app".into(),
        kind: model::target::TargetKind::Binary,
        needs: Needs::of_cudnn(os, version("9")),
        cuda: Observation::Seen(CudaUse::default()),
        ..Target::default()
    };
    let mut snapshot = Snapshot {
        programs: Observation::Seen(Programs::default()),
        inventory: Observation::Seen(Inventory::default()),
        toolkits: Observation::Seen(Default::default()),
        targets: vec![target],
        ..Snapshot::default()
    };
    snapshot.system.os = os;
    snapshot.driver = Observation::Seen(Driver::of_details(working_driver(), &snapshot.system));
    gets(&mut snapshot, HOME, "9.10.2", 12);
    snapshot
}

fn working_driver() -> DriverDetails {
    let gpu = Device { name: Some("RTX 4090".into()), capability: Some(Capability::new(8, 9)), ..Device::default() };
    let reply =
        DriverReply { status: Some(0), cuda: Some(version("12.8")), devices: vec![gpu], ..DriverReply::default() };
    let library = |name: &str| DriverLibrary {
        path: Some(format!("/lib/{name}.so.1").into()),
        real_path: Some(format!("/lib/{name}.so.570.86").into()),
        reply: reply.clone(),
        ..DriverLibrary::default()
    };
    let device_file = |path: &str| DeviceFile { path: path.into(), access: Access::Allowed, mode: 0o666, group: 0 };
    let kernel = Kernel {
        cards: vec![Card { address: "0000:01:00.0".into(), id: 0x2684, holder: Some("nvidia".into()) }],
        bus_visible: true,
        module: Some(KernelModule { release: Some(version("570.86")), open: Some(true) }),
        uvm_loaded: true,
        device_files: ["/dev/nvidia0", "/dev/nvidiactl", "/dev/nvidia-uvm"].map(device_file).into(),
        ..Kernel::default()
    };
    DriverDetails { cuda: library("libcuda"), nvml: library("libnvidia-ml"), kernel, ..DriverDetails::default() }
}

pub fn version<Product>(text: &str) -> Version<Product> {
    Version::leading(text).unwrap()
}

/// Changes what was seen of the driver, and all that follows from it.
pub fn driver(snapshot: &mut Snapshot, change: impl FnOnce(&mut DriverDetails)) {
    let mut details = *snapshot.driver.seen().unwrap().details.clone().unwrap();
    change(&mut details);
    snapshot.driver = Observation::Seen(Driver::of_details(details, &snapshot.system));
}

/// Puts a whole copy on the machine, in place of any in that folder.
pub fn install(snapshot: &mut Snapshot, folder: &str, release: &str, cuda: u32) -> CudnnCopy {
    let (os, folder, release) = (snapshot.os(), PathBuf::from(folder), version(release));
    let major = Version::major(&release);
    let file = |part: Option<&str>| CudnnFile {
        path: folder.join(names::file(os, part, major)),
        place: folder.clone(),
        part: part.map(str::to_owned),
        major: Some(major),
        version: Some(release.clone()),
        cuda: Some(cuda),
        size: 1,
    };
    let files = [None].into_iter().chain(parts::of(major).iter().map(|part| Some(part.name))).map(file).collect();
    let copy = CudnnCopy {
        folder: folder.clone(),
        place: folder.clone(),
        major,
        version: Some(release),
        cuda: Some(cuda),
        files,
        ..CudnnCopy::default()
    };
    inventory(snapshot).copies.retain(|other| other.folder != folder);
    inventory(snapshot).copies.push(copy.clone());
    inventory(snapshot).places.insert(folder.clone(), folder);
    copy
}

/// Installs a whole copy, and has the program load it.
pub fn gets(snapshot: &mut Snapshot, folder: &str, release: &str, cuda: u32) {
    let copy = install(snapshot, folder, release, cuda);
    let mut paths = copy.files.iter().map(|file| file.path.clone());
    target(snapshot).prediction = Prediction { front: paths.next(), parts: paths.collect(), ..Prediction::default() };
    let load = RealLoad { version: copy.version, ..RealLoad::default() };
    target(snapshot).cudnn =
        Observation::Seen(CudnnUse { load: Some(load), files: copy.files, is_on_path: true, ..CudnnUse::default() });
}

/// The program's search for cuDNN ends with nothing, whatever is installed.
pub fn gets_nothing(snapshot: &mut Snapshot) {
    let errors = vec![missing(&names::front(snapshot.os(), 9))];
    target(snapshot).prediction = Prediction { errors, ..Prediction::default() };
    *cudnn(snapshot) = CudnnUse::default();
}

/// One part of the copy in [`HOME`] cannot be loaded.
pub fn breaks(snapshot: &mut Snapshot, part: &str, defect: Defect) {
    let name = names::file(snapshot.os(), Some(part), 9);
    let path = Path::new(HOME).join(&name);
    let copy = inventory(snapshot).copies.iter_mut().find(|copy| copy.folder == Path::new(HOME)).unwrap();
    copy.files.retain(|file| file.path != path);
    copy.defects.push((path.clone(), defect.clone()));
    cudnn(snapshot).files.retain(|file| file.path != path);
    load_ends(snapshot, Ending::Exited(1));
    let candidates = vec![Candidate { path, defect: Some(defect), ..Candidate::default() }];
    target(snapshot).prediction.errors.push(LoadError::NotFound(Search {
        name: name.into(),
        candidates,
        ..Search::default()
    }));
}

pub fn load_ends(snapshot: &mut Snapshot, ending: Ending) {
    let failure = LoadFailure { run: run(ending, "cudnnGetVersion", "cuDNN"), ..LoadFailure::default() };
    cudnn(snapshot).load = Some(RealLoad { failure: Some(failure), ..RealLoad::default() });
}

/// A child that ended during this call.
pub fn run(ending: Ending, call: &str, file: &str) -> ChildRun {
    ChildRun { ending, last_step: Some(WorkerStep { call: call.into(), file: file.into() }), output: String::new() }
}

pub fn missing(name: &str) -> LoadError {
    LoadError::NotFound(Search { name: name.into(), ..Search::default() })
}

/// `requester` needs something that the library at `path` does not have.
pub fn lacks(requester: &str, path: &str, what: &str) -> LoadError {
    let winner = Candidate { path: path.into(), found_by: FoundBy::LibraryPath, ..Candidate::default() };
    let search =
        Search { name: Path::new(path).file_name().unwrap().into(), candidates: vec![winner], ..Search::default() };
    LoadError::LacksSymbol { requester: requester.into(), provider: search.into(), what: what.into() }
}

pub fn add_to_path(snapshot: &mut Snapshot, folder: &str) {
    snapshot.search_paths.libraries.push(PathEntry { written: folder.into(), folder: folder.into() });
}

pub fn target(snapshot: &mut Snapshot) -> &mut Target {
    &mut snapshot.targets[0]
}

pub fn cudnn(snapshot: &mut Snapshot) -> &mut CudnnUse {
    target(snapshot).cudnn.seen_mut().unwrap()
}

pub fn cuda(snapshot: &mut Snapshot) -> &mut CudaUse {
    target(snapshot).cuda.seen_mut().unwrap()
}

pub fn inventory(snapshot: &mut Snapshot) -> &mut Inventory {
    snapshot.inventory.seen_mut().unwrap()
}

pub fn programs(snapshot: &mut Snapshot) -> &mut Programs {
    snapshot.programs.seen_mut().unwrap()
}
