//! Seeded damage to a message, for testing its parser.

pub const MUTANTS: usize = 2000;

/// Copies of the message, each with up to three bytes changed, dropped or repeated, or cut short.
pub fn mutants(message: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let mut state = 7u32;
    let mut below = move |limit: usize| {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (state >> 8) as usize % limit
    };
    (0..MUTANTS).map(move |_| {
        let mut bytes = message.to_vec();
        for _ in 0..=below(3) {
            let at = below(bytes.len());
            match below(7) {
                0 => bytes.truncate(at + 1),
                1 if at > 0 => drop(bytes.remove(at)),
                2 => bytes.insert(below(bytes.len()), bytes[at]),
                3 => bytes[at] = 0xff,
                _ => bytes[at] = below(256) as u8,
            }
        }
        bytes
    })
}
