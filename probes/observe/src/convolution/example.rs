//! The convolution that is run, and its result on the CPU.
//!
//! Every dimension differs, so that swapped arguments show. The values are small whole numbers, so
//! the result is exact in any order of summation, and in the reduced precision of tensor cores.

use crate::worker::convolution::Tensor;

const CHANNELS: usize = 4;
const FILTERS: usize = 5;
const IMAGE: [usize; 2] = [7, 9];
const FILTER: [usize; 2] = [2, 3];
const OUTPUT: [usize; 2] = [IMAGE[0] - FILTER[0] + 1, IMAGE[1] - FILTER[1] + 1];
/// No sum can reach this, so an output that was never written shows.
const UNWRITTEN: f32 = 12345.0;

fn tensor(shape: [usize; 4], value: impl Fn(usize) -> f32) -> Tensor {
    Tensor { shape: shape.map(|length| length as i32), values: (0..shape.iter().product()).map(value).collect() }
}

/// The image, the filters, and the output as it is beforehand.
pub fn tensors() -> (Tensor, Tensor, Tensor) {
    (
        tensor([1, CHANNELS, IMAGE[0], IMAGE[1]], |index| (index * 7 % 11) as f32 - 5.0),
        tensor([FILTERS, CHANNELS, FILTER[0], FILTER[1]], |index| (index * 5 % 13) as f32 - 6.0),
        tensor([1, FILTERS, OUTPUT[0], OUTPUT[1]], |_| UNWRITTEN),
    )
}

/// What the output must hold.
pub fn expected() -> Vec<f32> {
    let (image, filters, output) = tensors();
    let taps = CHANNELS * FILTER[0] * FILTER[1];
    let sum = |index: usize| {
        let (filter, row, column) = (index / (OUTPUT[0] * OUTPUT[1]), index / OUTPUT[1] % OUTPUT[0], index % OUTPUT[1]);
        let term = |tap: usize| {
            let (channel, down, across) = (tap / (FILTER[0] * FILTER[1]), tap / FILTER[1] % FILTER[0], tap % FILTER[1]);
            filters.values[filter * taps + tap]
                * image.values[(channel * IMAGE[0] + row + down) * IMAGE[1] + column + across]
        };
        (0..taps).map(term).sum()
    };
    (0..output.values.len()).map(sum).collect()
}
