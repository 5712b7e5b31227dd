//! How far apart two requests are. It chooses which recording a miss is explained by, and never answers one.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use super::analysis::Analysis;
use super::canonical::Piece;

/// The least hash of a word in each of a few buckets. Two texts agree in about the share of words that they share.
pub type Sketch = [u32; 32];

/// Another method or URL outweighs a small edit.
const HEAD_WEIGHT: usize = 20;

/// About how many bytes differ, and that as a share of the live request.
pub fn distance(recorded: &Analysis, live: &Analysis) -> (usize, f64) {
    let mut bytes = HEAD_WEIGHT * piece_distance(&recorded.head, &live.head);
    for field in &live.fields {
        let other = recorded.fields.iter().find(|other| other.name == field.name);
        bytes += list_distance(other.map_or(&[], |other| &other.pieces), &field.pieces);
    }
    for gone in recorded.fields.iter().filter(|field| live.fields.iter().all(|other| other.name != field.name)) {
        bytes += list_distance(&gone.pieces, &[]);
    }
    (bytes, bytes as f64 / live.pieces().map(|piece| piece.text.len()).sum::<usize>() as f64)
}

/// How many items two lists start with in common, and how many of the rest they end with.
pub(super) fn common_ends<T>(a: &[T], b: &[T], same: impl Fn(&T, &T) -> bool) -> (usize, usize) {
    let start = a.iter().zip(b).take_while(|(a, b)| same(a, b)).count();
    (start, a[start..].iter().rev().zip(b[start..].iter().rev()).take_while(|(a, b)| same(a, b)).count())
}

fn list_distance(a: &[Arc<Piece>], b: &[Arc<Piece>]) -> usize {
    let (start, end) = common_ends(a, b, |a, b| Arc::ptr_eq(a, b) || a.digest == b.digest);
    let paired = a.len().min(b.len());
    let ends = a.iter().rev().zip(b.iter().rev()).take(end);
    let pairs = a.iter().zip(b).take(paired - end).chain(ends);
    let unpaired = [a, b].into_iter().flat_map(|list| &list[start.max(paired - end)..list.len() - end]);
    pairs.map(|(a, b)| piece_distance(a, b)).sum::<usize>() + unpaired.map(|piece| piece.text.len()).sum::<usize>()
}

fn piece_distance(a: &Piece, b: &Piece) -> usize {
    if a.digest == b.digest {
        let differing = a.slots.iter().zip(&b.slots).filter(|(a, b)| a.value != b.value && !a.kind.is_stored_by_name());
        return differing.count();
    }
    let longer = a.text.len().max(b.text.len());
    let (start, end) = common_ends(a.text.as_bytes(), b.text.as_bytes(), u8::eq);
    let buckets = sketch(a).iter().zip(sketch(b)).filter(|(a, b)| **a != u32::MAX || **b != u32::MAX);
    let (used, differing) =
        buckets.fold((1, 1), |(used, differing), (a, b)| (used + 1, differing + usize::from(a != b)));
    (longer - start - end).min(longer * differing / used).max(1)
}

fn sketch(piece: &Piece) -> &Sketch {
    piece.sketch.get_or_init(|| {
        let mut sketch = [u32::MAX; 32];
        for word in piece.text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
            let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(word);
            let bucket = &mut sketch[hash as usize % 32];
            *bucket = (*bucket).min((hash >> 32) as u32);
        }
        sketch
    })
}
