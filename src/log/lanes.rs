//! Runs aho-corasick's automaton over several parts of a text in step.
//!
//! Each byte's lookup waits for the one before it, so a single run leaves the processor idle most of the time.

use aho_corasick::Anchored;
use aho_corasick::automaton::Automaton;
use aho_corasick::dfa::DFA;

const LANES: usize = 8;

/// The start and the pattern of every match, overlapping ones too, in the order of the text.
pub fn find_all(automaton: &DFA, text: &[u8]) -> Vec<(usize, usize)> {
    let stride = text.len() / LANES;
    // Each lane runs on into the next, so that no match is cut.
    let length = (stride + LANES + automaton.max_pattern_len()).min(text.len());
    let starts: [usize; LANES] = std::array::from_fn(|lane| (lane * stride).min(text.len() - length));
    let lanes = starts.map(|start| &text[start..start + length]);
    let mut states = [automaton.start_state(Anchored::No).expect("it is not anchored"); LANES];
    let mut found = Vec::new();
    for offset in 0..length {
        let mut has_match = false;
        for (state, lane) in states.iter_mut().zip(&lanes) {
            *state = automaton.next_state(Anchored::No, *state, lane[offset]);
            has_match |= automaton.is_match(*state);
        }
        if !has_match {
            continue;
        }
        for (state, start) in states.into_iter().zip(starts).filter(|(state, _)| automaton.is_match(*state)) {
            let patterns = (0..automaton.match_len(state)).map(|index| automaton.match_pattern(state, index));
            found.extend(
                patterns.map(|pattern| (start + offset + 1 - automaton.pattern_len(pattern), pattern.as_usize())),
            );
        }
    }
    found.sort_unstable();
    found.dedup();
    found
}

#[cfg(test)]
mod tests {
    use aho_corasick::AhoCorasick;

    use super::*;

    #[test]
    fn it_finds_what_a_single_run_finds() {
        let (patterns, mut random) = (["ab", "aba", "b", "bbabbab"], fastrand::Rng::with_seed(1));
        let (automaton, single) = (DFA::new(patterns).unwrap(), AhoCorasick::new(patterns).unwrap());
        for length in 0..300 {
            let text: Vec<u8> = (0..length).map(|_| random.u8(b'a'..=b'c')).collect();
            let mut expected: Vec<_> =
                single.find_overlapping_iter(&text).map(|found| (found.start(), found.pattern().as_usize())).collect();
            expected.sort_unstable();
            assert_eq!(find_all(&automaton, &text), expected);
        }
    }
}
