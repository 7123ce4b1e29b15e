//! Seeded damage to a binary file.

use fastrand::Rng;

/// A copy with a few fields overwritten. Padding is mostly spared, since nothing reads it.
pub fn damaged(random: &mut Rng, sound: &[u8]) -> Vec<u8> {
    let mut bytes = sound.to_vec();
    for _ in 0..random.usize(1..12) {
        let at = (0..50).map(|_| random.usize(..sound.len())).find(|at| sound[*at] != 0).unwrap_or(0);
        let (filler, length) = ([0, 0xff, 0x7f, random.u8(..)][random.usize(..4)], 1 << random.u8(..4));
        bytes[at..sound.len().min(at + length)].fill(filler);
    }
    bytes
}
