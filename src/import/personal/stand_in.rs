//! Realistic stand-ins. Each is drawn from a keyed hash of its original, so it is the same in every
//! import that has the same secret.

use blake3::Hasher;

use super::Kind;
use super::identifiers::{compact, dni_letter, iban_remainder, luhn_remainder};
use crate::import::words::{fold, fold_name};

/// Each can pass for a given name and for a family name, so a word has one stand-in anywhere.
const NAMES: &str = "Abril Adair Alden Amaro Arden Ariel Aubrey Avery Bailey Beltran Blair Blake \
    Borja Brett Brook Bruno Cameron Carey Casey Cassidy Ciro Corey Dallas Darcy Devon Drew Duran \
    Elias Ellis Emery Emerson Fabian Farrell Finley Flynn Gael Galvan Garret Gaspar Hadley Harley \
    Harper Hayden Hollis Ismael Jaden Jarvis Jules Keegan Kelsey Kendall Lacey Landon Lazaro \
    Leandro Lennox Lindsay Logan Lorne Macy Marlow Mateu Merritt Millan Monroe Morgan Nolan Noel \
    Oriol Parker Pascual Payton Perry Quentin Quinn Ramsey Reese Remy Riley Roldan Roque Rowan \
    Sawyer Shelby Sidney Simeon Sloan Spencer Tatum Teller Tristan Urban Valero Vidal Wesley Wyatt";

pub fn of(kind: Kind, original: &str, hasher: &Hasher) -> String {
    let compact = compact(original);
    let seed = match kind {
        // With or without its country code, it is the same phone.
        Kind::Phone => crate::text::tail(&compact, 9).to_owned(),
        Kind::Name | Kind::Email | Kind::IpAddress => fold(original),
        _ => compact.clone(),
    };
    let mut random = KeyedRandom::new(hasher, &seed);
    let mut draw = || match kind {
        Kind::Name => name(original, hasher),
        Kind::Key => crate::project::secrets::SCRUBBED.into(),
        Kind::Email => {
            let given = random.name();
            let family = random.name();
            format!("{given}.{family}{}@example.com", random.digits(2)).to_lowercase()
        }
        Kind::Phone => {
            let kept = crate::text::head(&compact, compact.len().saturating_sub(8));
            let new = format!("{}555{}", random.digits(1), random.digits(4));
            laid_out_like(
                original,
                &format!("{kept}{}", crate::text::tail(&new, compact.len())),
            )
        }
        Kind::Iban => laid_out_like(original, &iban(&compact, &mut random)),
        Kind::Card => laid_out_like(original, &card(compact.len(), &mut random)),
        Kind::NationalId => laid_out_like(original, &national_id(&compact, &mut random)),
        Kind::IpAddress if original.contains(':') => {
            format!(
                "2001:db8::{:x}:{:x}",
                random.below(0x100),
                random.below(0x10000)
            )
        }
        Kind::IpAddress => {
            let network = ["192.0.2", "198.51.100", "203.0.113"][random.below(3)];
            format!("{network}.{}", 1 + random.below(254))
        }
        Kind::Pattern => original.chars().map(|c| random.character_like(c)).collect(),
    };
    // A short original may draw itself. One with no letter or digit always does.
    (0..20)
        .map(|_| draw())
        .find(|drawn| drawn != original)
        .unwrap_or_else(|| original.into())
}

struct KeyedRandom(blake3::OutputReader);

impl KeyedRandom {
    fn new(hasher: &Hasher, seed: &str) -> Self {
        Self(hasher.clone().update(seed.as_bytes()).finalize_xof())
    }

    fn below(&mut self, limit: usize) -> usize {
        let mut bytes = [0; 4];
        self.0.fill(&mut bytes);
        u32::from_le_bytes(bytes) as usize % limit
    }

    fn digits(&mut self, count: usize) -> String {
        (0..count).map(|_| self.character_like('0')).collect()
    }

    fn character_like(&mut self, c: char) -> char {
        let (first, range) = match c {
            _ if c.is_numeric() => (b'0', 10),
            _ if c.is_uppercase() => (b'A', 26),
            _ if c.is_alphabetic() => (b'a', 26),
            _ => return c,
        };
        char::from(first + self.below(range) as u8)
    }

    fn name(&mut self) -> &'static str {
        static ALL: std::sync::LazyLock<Vec<&str>> =
            std::sync::LazyLock::new(|| NAMES.split_whitespace().collect());
        ALL[self.below(ALL.len())]
    }
}

/// Word by word, so that "Ana" stays the first name of "Ana Ruiz".
fn name(original: &str, hasher: &Hasher) -> String {
    let is_letter = |c: char| c.is_alphabetic() || crate::import::words::is_accent(c);
    let replace = |piece: &str| {
        let word = piece.trim_end_matches(|c| !is_letter(c));
        let folded = fold_name(word);
        if word.chars().count() < 2 || super::vocabulary::is_particle(&folded) {
            return piece.to_owned();
        }
        let mut random = KeyedRandom::new(hasher, &folded);
        let new = std::iter::repeat_with(|| random.name()).find(|new| fold(new) != folded);
        let new = new.unwrap_or_default();
        let new = match (
            word.contains(char::is_lowercase),
            word.contains(char::is_uppercase),
        ) {
            (false, true) => new.to_uppercase(),
            (true, false) => new.to_lowercase(),
            _ => new.to_owned(),
        };
        new + &piece[word.len()..]
    };
    original
        .split_inclusive(|c| !is_letter(c))
        .map(replace)
        .collect()
}

/// `new` with the spaces and punctuation of `original`.
fn laid_out_like(original: &str, new: &str) -> String {
    let mut new = new.chars();
    original
        .chars()
        .filter_map(|c| {
            if c.is_alphanumeric() {
                new.next()
            } else {
                Some(c)
            }
        })
        .collect()
}

/// Valid, at a bank of nines.
fn iban(compact: &str, random: &mut KeyedRandom) -> String {
    let account = compact.chars().skip(4).enumerate();
    let account: String = account
        .map(|(at, c)| {
            if at < 4 && c.is_ascii_digit() {
                '9'
            } else {
                random.character_like(c)
            }
        })
        .collect();
    let country = &compact[..2];
    format!(
        "{country}{:02}{account}",
        98 - iban_remainder(&format!("{country}00{account}"))
    )
}

/// Valid, with the start that payment sandboxes use.
fn card(length: usize, random: &mut KeyedRandom) -> String {
    let body = format!("400000{}", random.digits(length.saturating_sub(7)));
    format!("{body}{}", (10 - luhn_remainder(&format!("{body}0"))) % 10)
}

fn national_id(compact: &str, random: &mut KeyedRandom) -> String {
    if !compact.ends_with(char::is_alphabetic) {
        // No social security number starts with 9.
        return format!("900{}", random.digits(compact.len().saturating_sub(3)));
    }
    let start = if compact.starts_with(char::is_alphabetic) {
        "X00"
    } else {
        "000"
    };
    let body = format!("{start}{}", random.digits(compact.len().saturating_sub(4)));
    format!("{body}{}", dni_letter(&body))
}
