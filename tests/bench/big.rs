// Keeps rustc and LLVM busy for some seconds, with many instances of generic code.
use std::collections::{BTreeMap, BinaryHeap, HashMap};

fn work<const N: usize>(text: &str) -> usize {
    let mut counts: HashMap<[u8; N], Vec<String>> = HashMap::new();
    for word in text.split_whitespace() {
        counts.entry([word.len() as u8; N]).or_default().push(word.to_uppercase());
    }
    let sorted: BTreeMap<_, _> = counts.into_iter().collect();
    let mut keys = sorted.keys().copied().collect::<BinaryHeap<_>>().into_sorted_vec();
    keys.sort_by_key(|key| key.iter().map(|&byte| byte as usize).sum::<usize>());
    format!("{:?} {:?}", sorted, keys).len()
}

macro_rules! all {
    ($text:expr; $($size:literal)*) => { 0 $(+ work::<$size>($text))* };
}

fn main() {
    let text = std::env::args().collect::<Vec<_>>().join(" ");
    println!("{}", all!(&text; 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20));
}
