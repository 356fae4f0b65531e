//! Keeps an answer small enough for a model. What is cut is still the same JSON, and a gap says what is missing.

use std::collections::BTreeMap;

use driga_proto::json::to_json;
use driga_proto::text::bytes;
use serde::Serialize;
use serde_json::{Value, json};
use tonic::Status;

use crate::actions::off_the_engine;
use crate::evidence::gap;

/// Within what Claude Code takes from a tool by default.
const LARGEST: usize = 48 * 1024;
/// Room for the gap.
const RESERVE: usize = 1024;
const MOST_CUTS_NAMED: usize = 5;

pub async fn render(answer: impl Serialize + Send + 'static) -> Result<String, Status> {
    off_the_engine(move || bounded(&answer)).await
}

fn bounded(answer: &impl Serialize) -> String {
    let whole = to_json(answer);
    if whole.len() <= LARGEST {
        return whole;
    }
    let (mut value, mut cuts) = (json!(answer), BTreeMap::new());
    let mut excess = whole.len() - (LARGEST - RESERVE);
    while excess > 0 && shrink(&mut value, String::new(), excess, &mut cuts) {
        excess = size(&value).saturating_sub(LARGEST - RESERVE);
    }
    cuts.retain(|pointer, _| value.pointer(pointer).is_some());
    let describe = |(pointer, whole): (&String, &usize)| match value.pointer(pointer) {
        Some(Value::Array(kept)) => format!("{pointer} has the first {} of {whole}", kept.len()),
        _ => format!("{pointer} is shortened"),
    };
    let mut named: Vec<_> = cuts.iter().take(MOST_CUTS_NAMED).map(describe).collect();
    named.extend((cuts.len() > MOST_CUTS_NAMED).then(|| format!("and {} more", cuts.len() - MOST_CUTS_NAMED)));
    let message = format!("this answer is cut to {}: {}", bytes(LARGEST as u64), named.join(", "));
    let note = gap("tools", message, "Narrow it with project, machine or since; `driga --json` is never cut");
    value["gaps"].as_array_mut().into_iter().for_each(|gaps| gaps.push(json!(note)));
    to_json(&value)
}

fn size(value: &Value) -> usize {
    to_json(value).len()
}

/// Takes from the end of whatever weighs most, and at most half, so that long lists share the loss.
/// `cuts` keeps each one's first length, by JSON pointer.
fn shrink(value: &mut Value, pointer: String, excess: usize, cuts: &mut BTreeMap<String, usize>) -> bool {
    match value {
        Value::Object(members) => {
            let heaviest = members.iter_mut().max_by_key(|(_, member)| size(member));
            heaviest.is_some_and(|(name, member)| shrink(member, format!("{pointer}/{name}"), excess, cuts))
        }
        Value::Array(items) if !items.is_empty() => {
            let sizes: Vec<_> = items.iter().map(size).collect();
            // In a short list, large items are trimmed before their neighbours are dropped for them.
            let is_large = |size| sizes.len() == 1 || (size > LARGEST / 4 && sizes.len() * RESERVE < LARGEST);
            let large: Vec<_> = (0..sizes.len()).filter(|&index| is_large(sizes[index])).collect();
            let mut is_trimmed = false;
            for &index in &large {
                let share = excess.div_ceil(large.len());
                is_trimmed |= shrink(&mut items[index], format!("{pointer}/{index}"), share, cuts);
            }
            if !is_trimmed {
                cuts.entry(pointer).or_insert(items.len());
                let mut freed = 0;
                for size in sizes.iter().rev().take((sizes.len() / 2).max(1)) {
                    if freed < excess {
                        freed += size + 1;
                        items.pop();
                    }
                }
            }
            true
        }
        Value::String(text) if text.len() > RESERVE => {
            cuts.entry(pointer).or_insert(text.len());
            text.truncate(text.floor_char_boundary(text.len() / 2));
            text.push('…');
            true
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn envelope(data: Value) -> Value {
        json!({"schema": 2, "gaps": [], "data": data})
    }

    #[test]
    fn a_long_list_keeps_its_start_and_says_how_much() {
        let rows: Vec<_> = (0..9000).map(|number| json!({"key": number})).collect();
        let cut: Value = serde_json::from_str(&bounded(&envelope(json!({"rows": rows, "total": 7})))).unwrap();
        let kept = cut["data"]["rows"].as_array().unwrap();
        assert!(kept.len() > 3000 && kept[..] == rows[..kept.len()] && cut["data"]["total"] == 7);
        let message = format!("this answer is cut to 48 KiB: /data/rows has the first {} of 9000", kept.len());
        assert_eq!(cut["gaps"][0]["message"], message);
    }

    #[test]
    fn any_answer_fits_and_has_a_gap_exactly_when_cut() {
        fn random(rng: &mut fastrand::Rng, weight: usize) -> Value {
            let parts = [1, 2, 5, 60][rng.usize(..4)];
            match rng.u8(..4) {
                _ if weight < 40 => rng.u32(..).into(),
                0 => ["é", "\u{202e}", "a"][rng.usize(..3)].repeat(weight / 3).into(),
                1 => (0..parts.min(5)).map(|index| (format!("f{index}"), random(rng, weight / parts.min(5)))).collect(),
                _ => (0..parts).map(|_| random(rng, weight / parts)).collect(),
            }
        }
        for seed in 0..16 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let answer = envelope(json!({"rows": [random(&mut rng, 8000 * seed as usize)]}));
            let json = bounded(&answer);
            let seen: Value = serde_json::from_str(&json).unwrap();
            assert!(json.len() <= LARGEST, "seed {seed}: {} bytes", json.len());
            assert_eq!(seen["gaps"] == json!([]), seen["data"] == answer["data"], "seed {seed}");
        }
    }
}
