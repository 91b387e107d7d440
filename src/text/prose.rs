//! Lists, counts and names, as a sentence needs them.

use super::{head, one_line};

/// "a", "a and b", "a, b and c".
pub fn list<S: AsRef<str>>(items: impl IntoIterator<Item = S>, last: &str) -> String {
    let items: Vec<String> = items
        .into_iter()
        .map(|item| item.as_ref().to_owned())
        .collect();
    match items.split_last() {
        Some((end, rest)) if !rest.is_empty() => format!("{} {last} {end}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// Like [`list`], naming at most `max` items. They are often a server's names, so none breaks the line.
pub fn some_of<S: AsRef<str>>(items: &[S], max: usize) -> String {
    let first = items.iter().take(max);
    let mut named: Vec<_> = first
        .map(|item| item.as_ref().replace('\n', "\\n"))
        .collect();
    if items.len() > max {
        named.push(format!("{} more", items.len() - max));
    }
    list(named, "and")
}

/// "1 trial", "2 trials".
pub fn count(n: impl TryInto<u64>, noun: &str) -> String {
    let n = n.try_into().unwrap_or(u64::MAX);
    format!("{} {noun}{}", grouped(n), if n == 1 { "" } else { "s" })
}

/// 12345 as "12,345".
pub fn grouped(n: u64) -> String {
    if n < 1000 {
        n.to_string()
    } else {
        format!("{},{:03}", grouped(n / 1000), n % 1000)
    }
}

/// The way out of a misspelt name: the nearest known one, or else what there is.
pub fn suggest<S: AsRef<str>>(wrong: &str, known: impl IntoIterator<Item = S>) -> String {
    let known: Vec<String> = known
        .into_iter()
        .map(|name| name.as_ref().to_owned())
        .collect();
    match did_you_mean(wrong, &known) {
        Some(question) => question,
        None if known.is_empty() => "there are none".to_owned(),
        None => format!("the choices are {}", some_of(&known, 24)),
    }
}

/// Only if one of the known names is near.
pub fn did_you_mean(wrong: &str, known: &[String]) -> Option<String> {
    let wrong = head(wrong, 200).to_lowercase();
    let score = |name: &String| strsim::jaro_winkler(&wrong, &name.to_lowercase());
    let best = known.iter().max_by(|a, b| score(a).total_cmp(&score(b)))?;
    (score(best) >= 0.8).then(|| format!("did you mean `{}`?", one_line(best)))
}

/// The items in their order, without repeats.
pub fn unique<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}

/// Lower-case words joined by hyphens, for an id or a file name.
pub fn slug(text: &str, words: usize) -> String {
    let lower = text.to_lowercase();
    let parts = lower
        .split(|c: char| !c.is_alphanumeric())
        .filter(|part| !part.is_empty());
    head(&parts.take(words).collect::<Vec<_>>().join("-"), 48)
        .trim_end_matches('-')
        .to_owned()
}
