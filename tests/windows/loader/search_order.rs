//! The model picks the files, and predicts the error numbers, that the real loader gives.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use loader::{DllSearch, Loader, Process};
use model::search::{FoundBy, LoadError};

use crate::stage::{Machine, SYSTEM32, real_wheel, stand_in};

const PROGRAM: &str = r"\app\opener.exe";
const ADDED: [&str; 2] = [r"\added", r"\added later"];
const FOLDERS: [&str; 6] = [r"\app", r"\first", r"\second", ADDED[0], ADDED[1], r"\elsewhere"];
const NAMES: [&str; 4] = ["leaf.dll", "middle.dll", "top.dll", "numbered.dll"];
const ORDERS: [(DllSearch, u32); 3] =
    [(DllSearch::Standard, 0), (DllSearch::BesideFirst, 0x8), (DllSearch::Python, 0x1100)];

/// Each load's possible error numbers, and the machine's files that ended up in the process.
type Outcome = (Vec<Vec<u32>>, BTreeSet<String>);
type Request = ((DllSearch, u32), PathBuf);

fn machine() -> Machine {
    let mut machine = Machine::bare();
    machine.write(PROGRAM, stand_in("opener.exe"));
    machine.set_paths("PATH", &[r"\first", r"\absent", r"\second"]);
    machine
}

fn start(machine: &Machine) -> Process {
    let (process, faults) = Process::start(&Loader::new(&machine.host().into()), Some(&machine.path(PROGRAM)));
    assert_eq!(faults, []);
    process
}

fn own_files<'a>(machine: &Machine, paths: impl Iterator<Item = &'a Path>) -> BTreeSet<String> {
    paths
        .filter_map(|path| machine.own_path(path))
        .map(|path| path.to_lowercase())
        .filter(|path| path != PROGRAM)
        .collect()
}

fn real(machine: &Machine, requests: &[Request]) -> Outcome {
    let mut command = machine.command(machine.path(PROGRAM));
    for folder in ADDED {
        command.arg("add").arg(machine.path(folder));
    }
    for ((_, flags), name) in requests {
        // Like ctypes, ask for the DLL's own folder only when there is one.
        command.arg((if name.is_absolute() { *flags } else { flags & 0x1000 }).to_string()).arg(name);
    }
    let printed = String::from_utf8(command.output().unwrap().stdout).unwrap();
    let errors = printed.lines().take(requests.len()).map(|line| vec![line.parse().unwrap()]).collect();
    (errors, own_files(machine, printed.lines().map(Path::new)))
}

/// Windows passes on the error of a DLL that `asked` links to. Wine turns each into 126.
fn wine_error(fault: &LoadError, asked: &Path) -> u32 {
    let is_own = matches!(fault, LoadError::NotFound(search) if search.name == asked);
    if is_own { fault.windows_error() } else { 126 }
}

fn predicted(machine: &Machine, requests: &[Request]) -> Outcome {
    let mut process = start(machine);
    ADDED.iter().for_each(|folder| process.add_dll_directory(&machine.path(folder)));
    let mut load = |((order, _), name): &Request| match process.searching(*order, |process| process.open(name, None)) {
        Ok(_) => vec![0],
        Err(faults) => faults.iter().map(|fault| wine_error(fault, name)).collect(),
    };
    let errors = requests.iter().map(&mut load).collect();
    (errors, own_files(machine, process.objects.iter().map(|object| object.path.as_path())))
}

fn generate(random: &mut Rng) -> (Machine, Vec<Request>) {
    let machine = machine();
    for (folder, name) in FOLDERS.iter().flat_map(|folder| NAMES.map(|name| (folder, name))) {
        let content = match random.u8(..20) {
            0 => Vec::new(),
            1 => stand_in("32-bit.dll"),
            2..=8 => stand_in(name),
            _ => continue,
        };
        machine.write(&format!(r"{folder}\{name}"), content);
    }
    let request = |_| {
        let name = *random.choice(&NAMES).unwrap();
        let name = match random.u8(..6) {
            0 => name.to_uppercase().into(),
            1 => name.trim_end_matches(".dll").into(),
            2 => name.into(),
            _ => machine.path(random.choice(FOLDERS).unwrap()).join(name),
        };
        (random.choice(ORDERS).unwrap(), name)
    };
    let requests = (0..3).map(request).collect();
    (machine, requests)
}

#[test]
fn the_same_files_win_and_the_same_errors_come_on_generated_layouts() {
    let count = std::env::var("CUDNN_DOCTOR_TEST_LAYOUTS").map_or(80, |count| count.parse().unwrap());
    let mut seen = BTreeSet::new();
    for seed in 0..count {
        let (machine, requests) = generate(&mut Rng::with_seed(seed));
        let (real, model) = (real(&machine, &requests), predicted(&machine, &requests));
        // The loader stops at one fault, where the model lists them all.
        let agree = real.0.iter().zip(&model.0).all(|(real, model)| model.contains(&real[0]));
        assert!(agree && real.1 == model.1, "seed {seed}: {requests:?}\nreal  {real:?}\nmodel {model:?}");
        seen.extend(real.0.concat());
    }
    // Error 127 cannot be compared: where Windows refuses a load for a missing symbol, Wine carries on.
    assert_eq!(seen, [0, 126, 193].into());
}

#[test]
fn each_error_comes_with_the_dll_or_symbol_at_fault() {
    let machine = machine();
    for name in ["top.dll", "middle.dll", "numbered.dll"] {
        machine.write(&format!(r"\first\{name}"), stand_in(name));
    }
    let blame = |name: &str| match start(&machine).open(name, None).unwrap_err().as_slice() {
        [fault @ LoadError::NotFound(search)] => (fault.windows_error(), search.name.display().to_string()),
        [fault @ LoadError::LacksSymbol { what, .. }] => (fault.windows_error(), what.clone()),
        others => panic!("{others:?}"),
    };
    assert_eq!(blame("top.dll"), (126, "leaf.dll".to_owned()));
    machine.write(r"\first\leaf.dll", stand_in("32-bit.dll"));
    assert_eq!(blame("top.dll"), (193, "leaf.dll".to_owned()));
    machine.write(r"\first\leaf.dll", stand_in(r"old\leaf.dll"));
    assert_eq!([blame("top.dll"), blame("numbered.dll")], [(127, "newer".to_owned()), (127, "#20".to_owned())]);
}

#[test]
fn system32_beats_path_and_nothing_beats_windowss_own_dlls() {
    let mut machine = machine();
    machine.set("PATH", format!(".;;{}", machine.path(r"\first").display()));
    for path in [r"\first\leaf.dll", r"\Windows\System32\leaf.dll", r"\app\ole32.dll", r"\Users\tester\top.dll"] {
        machine.write(path, stand_in("leaf.dll"));
    }
    let process = start(&machine);
    let winner = |name| process.search(name, None).winner().cloned();
    assert_eq!(winner("leaf.dll").unwrap().path, machine.path(SYSTEM32).join("leaf.dll"));
    assert_eq!(winner("OLE32.dll").unwrap().found_by, FoundBy::KnownDll);
    assert_eq!(winner("api-ms-win-crt-heap-l1-1-0.dll").unwrap().found_by, FoundBy::ApiSet);
    assert_eq!((winner("top.dll"), winner("vcruntime140.dll")), (None, None));
}

#[test]
#[ignore = "needs the real wheel: scripts/windows.sh test-real"]
fn a_real_part_finds_the_others_only_where_its_own_folder_is_searched() {
    let (machine, part) = (machine(), real_wheel().join(r"bin\cudnn_cnn64_9.dll"));
    for (order, error) in ORDERS.into_iter().zip([126, 0, 0]) {
        let requests = [(order, part.clone())];
        assert_eq!((real(&machine, &requests).0[0][0], predicted(&machine, &requests).0[0][0]), (error, error));
    }
    let mut process = start(&machine);
    let opened = process.searching(DllSearch::Python, |process| process.open(&part, None)).unwrap();
    let names = process.dependencies_first(opened).into_iter().map(|id| process.objects[id].library.soname.clone());
    assert_eq!(names.flatten().collect::<Vec<_>>(), ["cudnn_graph64_9.dll", "cudnn_ops64_9.dll", "cudnn_cnn64_9.dll"]);
}
