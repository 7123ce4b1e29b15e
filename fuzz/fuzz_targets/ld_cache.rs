//! `/etc/ld.so.cache`.

#![no_main]

use loader::Cache;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let cache = Cache::new(bytes.to_vec(), "x86_64");
    if let Some(name) = cache.starting_with("lib").filter_map(|(name, _)| str::from_utf8(name).ok()).last() {
        assert!(cache.find(name).is_some(), "{name} is listed and not found");
    }
});
