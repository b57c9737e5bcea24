// Spends its time in spin::kitchen::stir, and brings in some inlined library code.
use std::collections::{BTreeMap, HashMap};

mod kitchen {
    #[inline(never)]
    pub fn stir(rounds: u64) -> u64 {
        let mut state = 1u64;
        for round in 0..rounds {
            state = (state ^ round).wrapping_mul(6364136223846793005).rotate_left(7);
        }
        state
    }
}

fn main() {
    let mut ordered = BTreeMap::new();
    let mut hashed = HashMap::new();
    for (index, word) in std::env::args().enumerate() {
        ordered.insert(word.clone(), index);
        hashed.insert(word, kitchen::stir(100_000_000 + index as u64));
    }
    let mut values: Vec<_> = hashed.values().collect();
    values.sort();
    println!("{:?} {:?}", ordered, values);
}
