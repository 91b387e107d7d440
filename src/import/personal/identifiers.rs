//! Personal data that has a shape: addresses and numbers.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::ops::Range;
use std::sync::LazyLock;

use regex::{Regex, regex};

use super::{Kind, Spans};
use crate::import::words::{any_in, label_words};
use crate::text::tail;

/// A shape, and a check that gives the length of the part that really is personal.
struct Rule {
    kind: Kind,
    shape: Regex,
    check: fn(&Candidate) -> Option<usize>,
}

struct Candidate<'a> {
    before: &'a str,
    text: &'a str,
}

const BUSINESS: &str = "order orders pedido pedidos invoice factura ticket ref reference referencia \
                        tracking seguimiento sku ean serial version build albaran amount importe";
const PHONE: &str = "phone telephone tel tlf tfno telf telefono movil mobile cell celular whatsapp \
                     fax call llamame llamadme llamar llamen";
const SSN: &str = "ssn security";
const DNI: &str = "dni nif nie";
const CARD: &str = "card tarjeta visa mastercard amex";
/// These may stand between a word such as "order" and its number.
const FILLERS: &str =
    "number numero num no n nº nr id is es was my mi me at on al el de code codigo";

/// The surest first. A space in a shape stands for any kind of space.
static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    let rule = |kind, shape: &str, check| {
        let shape = shape.replace(r"\d", "[0-9]").replace(r"\b", r"(?-u:\b)");
        let shape = shape
            .replace(' ', r"\p{Zs}")
            .replace('~', r"\-\x{2010}-\x{2013}");
        Rule {
            kind,
            shape: Regex::new(&shape).expect("the pattern is valid"),
            check,
        }
    };
    vec![
        rule(
            Kind::Iban,
            r"\b[A-Za-z]{2}\d{2}(?:[ ~]?[A-Za-z0-9]){11,32}",
            iban,
        ),
        rule(
            Kind::Card,
            r"\b\d{4}(?:[ .~]\d{4}){3}|\b\d{4}[ ~]\d{6}[ ~]\d{4,5}|\b\d{13,19}",
            card,
        ),
        rule(
            Kind::IpAddress,
            r"[0-9A-Fa-f]{0,4}(?::[0-9A-Fa-f]{0,4}){2,7}(?:\.\d{1,3}){0,3}",
            ipv6,
        ),
        rule(Kind::IpAddress, r"\b\d{1,3}(?:\.\d{1,3}){3}", |found| {
            found.whole_if(found.text.parse::<Ipv4Addr>().is_ok() && !found.follows(BUSINESS))
        }),
        rule(
            Kind::NationalId,
            r"\b(?:[XYZxyz][ ~]?\d|\d{1,2})[. ]?\d{3}[. ]?\d{3}[ ~]?[A-Za-z]\b",
            dni,
        ),
        rule(Kind::NationalId, r"\b\d{3}[ ~]\d{2}[ ~]\d{4}", |found| {
            found.whole_if(!found.follows(BUSINESS))
        }),
        rule(
            Kind::NationalId,
            r"\b\d{7,9}|\b\d{1,2}\.\d{3}\.\d{3}",
            |found| found.whole_if(found.follows(SSN) || found.follows(DNI)),
        ),
        rule(
            Kind::Phone,
            r"(?:\(?\+|\b00)[1-9](?:[ .~()]{0,2}\d){7,16}",
            international,
        ),
        rule(Kind::Phone, NATIONAL_PHONES, |found| {
            found.whole_if(!found.follows(BUSINESS) && !found.before.ends_with(['#', '$', '€']))
        }),
        rule(Kind::Phone, r"\(?\b\d(?:[ .~()]{0,2}\d){6,12}", |found| {
            let date =
                regex!(r"^(?:[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{2}[.-][0-9]{2}[.-][0-9]{4})\b");
            found.whole_if(found.follows(PHONE) && !date.is_match(found.text))
        }),
    ]
});

/// North American, Spanish, and the many that start with a zero.
const NATIONAL_PHONES: &str = concat!(
    r"(?:\b1[ .~]?)?(?:\(\d{3}\) ?|\b\d{3}[ .~])\d{3}[ .~]\d{4}",
    r"|\b(?:34 ?)?[6-9]\d(?:\d[ .~]?\d{3}[ .~]?\d{3}|\d(?:[ .~]\d{2}){3}|[ .~]\d{3}(?:[ .~]?\d{2}){2})\b",
    r"|\b0\d(?:[ .]\d{2}){4}\b|\(?\b0[1-9]\d{1,3}\)? \d{3,4} ?\d{3,4}\b|\b07\d{9}\b",
);

pub fn find(text: &str) -> Spans {
    let mut spans = Spans::default();
    if text.contains('@') || text.contains("%40") {
        let email = regex!(r"[\pL\pN_][\pL\pM\pN._%+'-]*(?:@|%40)(?:[\pL\pM\pN-]+\.)+\pL{2,}");
        for found in email.find_iter(text) {
            spans.claim(found.range(), Kind::Email);
        }
    }
    let has_digit = text.contains(|c: char| c.is_ascii_digit());
    for rule in if has_digit { RULES.as_slice() } else { &[] } {
        let mut from = 0;
        while let Some(found) = rule.shape.find_at(text, from) {
            let candidate = Candidate {
                before: &text[..found.start()],
                text: found.as_str(),
            };
            let span = (rule.check)(&candidate).map(|len| found.start()..found.start() + len);
            if let Some(span) = span.filter(|span| stands_alone(text, span, &candidate)) {
                from = span.end;
                spans.claim(span, rule.kind);
            } else {
                let rest = found.as_str().char_indices().skip(1);
                let mut breaks = rest.filter(|(_, c)| !c.is_alphanumeric());
                from = breaks
                    .next()
                    .map_or(found.end(), |(at, _)| found.start() + at);
            }
        }
    }
    spans
}

/// Whether it is not part of a longer code or number, such as PED-2026-004797.
fn stands_alone(text: &str, span: &Range<usize>, found: &Candidate) -> bool {
    fn joined(mut outward: impl Iterator<Item = char>) -> bool {
        match (outward.next(), outward.next()) {
            (Some('-'), Some(next)) => next.is_alphanumeric(),
            (Some('.'), Some(next)) => next.is_ascii_digit(),
            (Some(next), _) => next.is_ascii_alphanumeric() || next == '_',
            (None, _) => false,
        }
    }
    let is_labelled = || {
        [PHONE, DNI, SSN, "iban"]
            .iter()
            .any(|words| found.follows(words))
    };
    let is_phone_extension =
        text[span.end..].starts_with('x') && found.text.contains(['-', ' ', '.']);
    (found.text.starts_with('+') || !joined(text[..span.start].chars().rev()) || is_labelled())
        && (!joined(text[span.end..].chars()) || is_phone_extension)
}

impl Candidate<'_> {
    /// Whether the last word before it, fillers aside, is in the list.
    fn follows(&self, list: &str) -> bool {
        let near = tail(self.before, 40);
        // "…my order. 612 345 678" starts afresh, but "Tel. 612 345 678" does not.
        let ended =
            near.trim_end().strip_suffix(['.', '?', '!', ',']).is_some() || near.ends_with('\n');
        let words = label_words(near);
        let last = words.rchunks(1).find(|word| !any_in(word, FILLERS));
        let is_abbreviation = words.last().is_some_and(|word| word.len() <= 4);
        last.is_some_and(|word| any_in(word, list)) && (!ended || is_abbreviation)
    }

    fn whole_if(&self, is_personal: bool) -> Option<usize> {
        is_personal.then_some(self.text.len())
    }

    /// The starts of the text that end with a group, the longest first.
    fn prefixes(&self) -> impl Iterator<Item = &str> {
        let breaks = self
            .text
            .rmatch_indices(|c: char| !c.is_ascii_alphanumeric());
        let ends = std::iter::once(self.text.len()).chain(breaks.map(|(at, _)| at));
        ends.map(|end| &self.text[..end])
            .filter(|text| text.ends_with(char::is_alphanumeric))
    }
}

/// Letters and digits only, in capitals.
pub fn compact(text: &str) -> String {
    text.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_uppercase)
        .collect()
}

/// 1 for a valid IBAN.
pub fn iban_remainder(compact: &str) -> u32 {
    let (start, rest) = compact.split_at(4);
    let values = rest
        .chars()
        .chain(start.chars())
        .filter_map(|c| c.to_digit(36));
    values.fold(0, |sum, value| {
        (sum * if value < 10 { 10 } else { 100 } + value) % 97
    })
}

/// 0 for a valid card number.
pub fn luhn_remainder(digits: &str) -> u32 {
    let digits = digits
        .chars()
        .rev()
        .filter_map(|c| c.to_digit(10))
        .enumerate();
    digits
        .map(|(at, d)| if at % 2 == 1 { d * 2 % 10 + d / 5 } else { d })
        .sum::<u32>()
        % 10
}

/// The check letter of a DNI or NIE, given what comes before it.
pub fn dni_letter(body: &str) -> char {
    let value = |c: char| c.to_digit(10).or("XYZ".find(c).map(|at| at as u32));
    let remainder = body
        .chars()
        .filter_map(value)
        .fold(0, |sum, digit| (sum * 10 + digit) % 23);
    char::from(b"TRWAGMYFPDXBNJZSQVHLCKE"[remainder as usize])
}

fn iban(found: &Candidate) -> Option<usize> {
    let sized = || {
        found
            .prefixes()
            .filter(|text| (15..=34).contains(&compact(text).len()))
    };
    let digits = |text: &str| text.chars().filter(char::is_ascii_digit).count();
    let valid = sized().filter(|text| digits(text) >= 8 && iban_remainder(&compact(text)) == 1);
    // A mistyped one is still someone's account.
    let mistyped = || {
        let mut ending_in_digit =
            sized().filter(|text| text.ends_with(|c: char| c.is_ascii_digit()));
        let is_spanish = |text: &&str| compact(text).starts_with("ES") && digits(text) == 22;
        sized()
            .filter(is_spanish)
            .last()
            .or(ending_in_digit.find(|_| found.follows("iban")))
    };
    valid.last().or_else(mistyped).map(str::len)
}

fn card(found: &Candidate) -> Option<usize> {
    let is_issued = found.text.starts_with(['3', '4', '5', '6'])
        || found
            .text
            .get(..2)
            .is_some_and(|start| ("22"..="27").contains(&start));
    let is_grouped = found.text.contains(|c: char| !c.is_ascii_digit());
    let is_likely = is_issued && (is_grouped || luhn_remainder(found.text) == 0);
    // A valid card in the place of an order number is a slip that customers do make.
    let is_sure = is_issued && compact(found.text).len() == 16 && luhn_remainder(found.text) == 0;
    found.whole_if(found.follows(CARD) || is_sure || is_likely && !found.follows(BUSINESS))
}

fn dni(found: &Candidate) -> Option<usize> {
    let compact = compact(found.text);
    let (body, letter) = compact.split_at(compact.len() - 1);
    let is_valid = letter.starts_with(dni_letter(body));
    // In "12345678 y", the letter is a word.
    let is_word = found
        .text
        .chars()
        .rev()
        .nth(1)
        .is_some_and(char::is_whitespace);
    let is_likely = body.len() == 8 && (is_valid || !is_word) && !found.follows(BUSINESS);
    found.whole_if(is_likely || found.follows(DNI) && (is_valid || !is_word))
}

fn ipv6(found: &Candidate) -> Option<usize> {
    let is_address = |text: &&str| {
        text.parse::<Ipv6Addr>().is_ok() && text.len() > 6 && text.contains(char::is_numeric)
    };
    [found.text, found.text.trim_end_matches(':')]
        .into_iter()
        .find(is_address)
        .map(str::len)
}

fn international(found: &Candidate) -> Option<usize> {
    let digits = |text: &str| compact(text).trim_start_matches('0').len();
    // Where the length is known, a number that comes next is not taken for part of it.
    let longest = match compact(found.text).trim_start_matches('0').as_bytes() {
        [b'1', ..] | [b'3', b'4', ..] => 11,
        _ => 15,
    };
    let shortest = if found.text.contains('+') { 8 } else { 11 };
    let fits = |text: &&str| (shortest..=longest).contains(&digits(text));
    let is_business_id = !found.text.contains('+') && found.follows(BUSINESS);
    if is_business_id {
        return None;
    }
    found
        .prefixes()
        .find(fits)
        .or(Some(found.text).filter(|text| text.contains('+')))
        .map(str::len)
}
