//! `show` in every format, and `compare`.

#![no_main]

use std::sync::LazyLock;

use cudnn_doctor::in_memory::{compare, parse_saved_report, show};
use cudnn_doctor::probes::Registry;
use cudnn_doctor_fuzz::assert_printable;
use model::report::Report;

static REGISTRY: LazyLock<Registry> = LazyLock::new(Registry::standard);
static USUAL: LazyLock<Report> =
    LazyLock::new(|| parse_saved_report(include_bytes!("../../tests/fixtures/schema-1.json")).unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(report) = parse_saved_report(bytes) {
        show(&REGISTRY, &report).iter().for_each(|page| assert_printable(page));
        assert_printable(&compare(&REGISTRY, &[&USUAL, &report]));
    }
});
