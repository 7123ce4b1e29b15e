//! On generated layouts, the model picks the files that the real loader picks.

use std::collections::HashSet;
use std::mem::discriminant;

use fastrand::Rng;

use crate::binaries::Links;
use crate::layout::Layout;

const FOLDERS: [&str; 4] = ["a", "b", "c", "deep/d"];
const NAMES: [&str; 4] = ["libp.so", "libq.so.1", "libr.so.2", "libs.so"];
/// Where an entry leads: to a folder, through a link to one, to nothing, to a file or round a loop.
const PLACES: [&str; 10] = ["a", "b", "c", "deep/d", "a/", "alias", "alias/../d", "absent", "bin/program", "circle"];

fn pick(random: &mut Rng, items: &[&str]) -> String {
    (*random.choice(items).unwrap()).to_owned()
}

fn one_in(random: &mut Rng, count: u8) -> bool {
    random.u8(..count) == 0
}

fn search_path(random: &mut Rng, root: &str) -> String {
    let entry = |_| match random.u8(..8) {
        0 => "$ORIGIN".to_owned(),
        1 => format!("$ORIGIN/../{}", pick(random, &PLACES)),
        2 => format!("${{ORIGIN}}/../{}", pick(random, &PLACES)),
        _ => format!("{root}{}", pick(random, &PLACES)),
    };
    (0..3).map(entry).collect::<Vec<_>>().join(":")
}

fn links(random: &mut Rng, root: &str, name: Option<&str>) -> Links {
    Links {
        soname: name.and_then(|name| match random.u8(..8) {
            0 => None,
            1 => Some(pick(random, &NAMES)),
            _ => Some(name.to_owned()),
        }),
        needed: (0..random.usize(..if name.is_some() { 3 } else { 2 })).map(|_| pick(random, &NAMES)).collect(),
        rpath: random.bool().then(|| search_path(random, root)),
        runpath: one_in(random, 3).then(|| search_path(random, root)),
        no_default_folders: false,
    }
}

fn furnish(layout: &Layout, random: &mut Rng, folder: &str, name: &str) {
    let path = format!("{folder}/{name}");
    let mut library = links(random, &layout.path(""), Some(name)).library();
    match random.u8(..40) {
        0 => layout.write(&path, b""),
        1 => layout.write(&path, &[b'x'; 200]),
        2 => layout.write(&format!("{path}/inside"), b""),
        3 | 4 => layout.link(&path, "nowhere"),
        5 | 6 => layout.link(&path, name),
        7..=10 => layout.link(&path, &layout.path(&format!("{}/{}", pick(random, &FOLDERS), pick(random, &NAMES)))),
        kind @ 11..=14 => {
            // The byte that says 32-bit, or the one that names the processor.
            library[if kind < 13 { 4 } else { 18 }] = 1;
            layout.write(&path, &library);
        }
        15..=21 => {}
        _ => layout.write(&path, &library),
    }
}

fn generate(random: &mut Rng) -> (Layout, Vec<String>) {
    let mut layout = Layout::new(&Links::default());
    let root = layout.path("");
    layout.write("bin/program", &links(random, &root, None).program());
    layout.link("alias", "deep/d");
    layout.link("circle", "circle");
    for folder in FOLDERS {
        NAMES.iter().for_each(|name| furnish(&layout, random, folder, name));
    }
    if one_in(random, 3) {
        layout.link("deep/d/shortcut", "../../bin/program");
        layout.program = layout.path("deep/d/shortcut").into();
    }
    let request = |random: &mut Rng| match random.u8(..8) {
        0 | 1 => format!("{root}{}/{}", pick(random, &PLACES), pick(random, &NAMES)),
        2 => format!("$ORIGIN/../{}/{}", pick(random, &FOLDERS), pick(random, &NAMES)),
        _ => pick(random, &NAMES),
    };
    if !one_in(random, 3) {
        layout.variables.push(("LD_LIBRARY_PATH", search_path(random, &root)));
    }
    if one_in(random, 5) {
        layout.variables.push(("LD_PRELOAD", format!("{} {}", request(random), request(random))));
    }
    let requests = (0..4).map(|_| format!("{}{}", pick(random, &["", "+"]), request(random))).collect();
    (layout, requests)
}

#[test]
fn the_same_files_win_on_generated_layouts() {
    let count = std::env::var("CUDNN_DOCTOR_TEST_LAYOUTS").map_or(400, |count| count.parse().unwrap());
    let (mut rules, mut started) = (HashSet::new(), 0);
    for seed in 0..count {
        let (layout, requests) = generate(&mut Rng::with_seed(seed));
        let context = format!("seed {seed}: {requests:?} with {:?}", layout.variables);
        assert_eq!(layout.predicted(&requests), layout.real(&requests), "{context}");
        if let Some(process) = layout.start() {
            started += 1;
            rules.extend(process.objects.iter().map(|object| discriminant(object.found_by())));
        }
    }
    assert!(started > count / 3 && rules.len() >= 6, "the layouts are too dull: {started} started, {rules:?}");
}
