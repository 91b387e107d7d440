//! Ways to put a question that should make no difference. No I/O.

/// None can be taken for a name, a number or an instruction.
const CLOSINGS: [&str; 8] = [
    "Thanks",
    "Thank you",
    "Many thanks",
    "Cheers",
    "Thanks a lot",
    "Much obliged",
    "Thank you kindly",
    "Thanks in advance",
];

/// A line to follow a question. It is different for every `variation`.
pub fn closing(variation: u32) -> String {
    let mut rest = variation as usize;
    let mut pick = |choices: &[&'static str]| {
        let choice = choices[rest % choices.len()];
        rest /= choices.len();
        choice
    };
    let (words, mark, gap) =
        (pick(&CLOSINGS), pick(&[".", "!", ""]), pick(&["\n\n", "\n", "\n\n\n"]));
    format!("{gap}{words}{mark}{}", " ".repeat(rest))
}

#[test]
fn no_two_closings_are_the_same() {
    assert_eq!((0..2_000).map(closing).collect::<std::collections::HashSet<_>>().len(), 2_000);
}
