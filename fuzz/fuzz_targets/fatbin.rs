//! The section that holds a library's GPU code.

#![no_main]

use std::io::Cursor;

use model::gpu_code::Support;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // A damaged section header can give any end.
    for end in [bytes.len() as u64, u64::MAX] {
        let code = loader::read_gpu_code(&mut Cursor::new(bytes), 0..end);
        assert_eq!(code.is_empty(), code.architectures().next().is_none());
        if let Some(architecture) = code.architectures().last() {
            assert_ne!(code.support(architecture.capability, false), Support::None, "{architecture}");
        }
    }
});
