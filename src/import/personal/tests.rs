use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::identifiers::{compact, dni_letter, iban_remainder, luhn_remainder};
use super::*;
use crate::import::words::fold;

fn redactor() -> Redactor {
    Redactor::new(Vec::new(), &Secret::new("test"))
}

fn stand_in_for(kind: Kind, original: &str) -> String {
    stand_in::of(kind, original, &Secret::new("test").hasher())
}

fn clean(text: &str) -> (String, Vec<Kind>) {
    let mut redactor = redactor();
    let text = redactor.clean(text, &mut People::default()).text;
    (text, redactor.replaced.into_keys().collect())
}

#[test]
fn each_kind_is_replaced_and_the_words_around_it_stay() {
    let samples = [
        (Kind::Email, "Write to |ana.ruiz+shop@correo.es|."),
        (Kind::Email, "(|JOSÉ@dominio.co.uk|)"),
        (Kind::Phone, "It is |+34 612 34 56 78| 2 days now"),
        (Kind::Phone, "Es el |612345678|."),
        (Kind::Phone, "Where is my order? |612 345 678|"),
        (Kind::Phone, "Fijo |91 123 45 67|, gracias"),
        (Kind::Phone, "Try |(415) 867-5309| today"),
        (Kind::Phone, "Try |415.867.5309|x12"),
        (Kind::Phone, "Try |+44 (0)20 7946 0958|"),
        (Kind::Phone, "Try |020 7946 0958|"),
        (Kind::Phone, "Try |0034612345678|"),
        (Kind::Phone, "Tel.|612\u{a0}345\u{a0}678|"),
        (Kind::Phone, "My phone number is |4158675309|"),
        (Kind::Iban, "To |ES91 2100 0418 4502 0005 1332| please"),
        (Kind::Iban, "To |es9121000418450200051333| por favor"),
        (Kind::Iban, "To |GB82 WEST 1234 5698 7654 32| and soon"),
        (Kind::Card, "Paid with |4111 1111 1111 1111| 12/28"),
        (Kind::Card, "Paid in 2026 |5555555555554444|"),
        (Kind::Card, "Paid with |3782-822463-10005|"),
        (Kind::NationalId, "Con |12345678Z| y ya"),
        (Kind::NationalId, "Con |12.345.678-A|"),
        (Kind::NationalId, "Con |X1234567L|"),
        (Kind::NationalId, "Mi DNI es |12345678| y ya"),
        (Kind::NationalId, "It is |078-05-1120|."),
        (Kind::NationalId, "SSN: |078051120|"),
        (Kind::IpAddress, "From |83.45.120.7|:8080."),
        (Kind::IpAddress, "From |2a02:9130:88::1f|."),
        (Kind::Name, "Hi |John|, where is it?"),
        (Kind::Name, "Hola |Íñigo| Quiero un reembolso"),
        (Kind::Name, "Hola, soy |María José Núñez| y no llega"),
        (Kind::Name, "me llamo |lucia ferrer| y no llega"),
        (Kind::Name, "Dear Mr. |O'Brien|: it broke"),
        (
            Kind::Name,
            "It broke. Kind regards,\n|Anne-Marie Smith|\nAcme",
        ),
        (Kind::Name, "No llega. Un saludo, |Pedro|"),
        (Kind::Name, "It broke. Thanks, |Will|"),
        (Kind::Name, "¿Llega hoy? — |Carlos Pérez|"),
        (Kind::Card, "My order |4111111111111111|"),
        (Kind::Name, "it broke. thanks, |priya|"),
    ];
    for (kind, sample) in samples {
        let [before, personal, after] = sample.split('|').collect::<Vec<_>>()[..] else {
            panic!()
        };
        let (text, kinds) = clean(&sample.replace('|', ""));
        assert_eq!(
            text,
            format!("{before}{}{after}", stand_in_for(kind, personal)),
            "{sample}"
        );
        assert!(
            !text.contains(personal) && kinds == [kind],
            "{sample}: {text}"
        );
    }
}

#[test]
fn business_ids_dates_amounts_and_ordinary_words_stay() {
    for text in [
        "Where are PED-2026-004797, TRK-612345678 and INV-415-867-5309?",
        "Order 612345678, pedido nº 712345678, invoice #912345678, order 12345678A",
        "On 2026-03-14 at 10:30:15 I paid 1.234,56 or 1 299.00 for version 1.2.3.4",
        "Order 112-4567890-1234567, EAN 8412345678905, 550e8400-e29b-41d4-a716-446655440000",
        "I am Spanish. Ship it Madrid - Barcelona",
        "Call me on 2026-03-14 about std::vec",
        "Hi, Barcelona orders are late. Hello Team, Can you help? Thanks. Order C-104 is late",
        "Hola, ¿Dónde está? Hola Buenos días. Soy cliente. Gracias de antemano",
        "Hi, Will you refund it? I am Very unhappy. This is URGENT. thanks, bye",
    ] {
        assert_eq!(clean(text), (text.to_owned(), Vec::new()));
    }
}

#[test]
fn a_known_name_has_one_stand_in_however_it_is_written() {
    let mut redactor = redactor();
    for name in &["NÚÑEZ, Will <w@x.es>", "Marta Gil"] {
        redactor.know(name);
    }
    let mut own = People::default();
    own.add("Will Núñez");
    let text = "Will Nunez here. Will you tell Marta's boss? núñez, NUNEZ-12";
    let [will, nunez, marta] = ["Will", "Núñez", "Marta"].map(|n| stand_in_for(Kind::Name, n));
    assert_eq!(
        redactor.clean(text, &mut own).text,
        format!(
            "{will} {nunez} here. Will you tell {marta}'s boss? {}, NUNEZ-12",
            fold(&nunez)
        )
    );
}

#[test]
fn a_phone_is_the_same_with_its_country_code() {
    let [long, short] = ["+34 612 345 678", "612345678"].map(|n| stand_in_for(Kind::Phone, n));
    assert_eq!(compact(&long), format!("34{short}"));
}

#[test]
fn a_pattern_that_overlaps_an_identifier_still_takes_the_rest() {
    let mut redactor = Redactor::new(
        vec![r"Flat \w+ \S+ north".parse().unwrap()],
        &Secret::new("test"),
    );
    let text = redactor
        .clean("Flat Seven ana@x.es north!", &mut People::default())
        .text;
    assert!(
        ["Seven", "ana@", "north"]
            .iter()
            .all(|word| !text.contains(word)),
        "{text}"
    );
}

#[test]
fn a_name_is_found_without_the_accents_of_any_language() {
    let mut people = People::default();
    people.add("Jiří Łukasz Dvořák");
    let text = redactor()
        .clean("ask Jiri, Lukasz or Dvorak", &mut people)
        .text;
    assert!(
        ["Jiri", "Lukasz", "Dvorak"]
            .iter()
            .all(|name| !text.contains(name)),
        "{text}"
    );
}

#[test]
fn a_vendors_key_is_replaced() {
    let text = format!("Use sk-proj-{}. Not sk-learn-models.", "a1".repeat(9));
    assert_eq!(clean(&text).0, "Use [secret]. Not sk-learn-models.");
}

#[test]
fn arguments_lose_what_their_keys_give_away_and_keys_that_are_identifiers() {
    let args = serde_json::json!({"phone": "11 98765-4321", "dni": "12.345.678", "ana@corp.es": 1, "id": "A-7"});
    let clean = redactor()
        .clean_value("", &args, &mut People::default())
        .to_string();
    assert!(
        ["98765-4321", "12.345.678", "ana@"]
            .iter()
            .all(|part| !clean.contains(part)),
        "{clean}"
    );
    assert!(clean.ends_with(r#""id":"A-7"}"#));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(9), ..Default::default() })]

    #[test]
    fn stand_ins_pass_the_checks_that_a_server_would_make(digits in "[0-9]{22}") {
        let iban = stand_in_for(Kind::Iban, &format!("ES{digits}"));
        prop_assert_eq!((iban.len(), iban_remainder(&iban)), (24, 1));
        let card = stand_in_for(Kind::Card, &digits[..16]);
        prop_assert_eq!((card.len(), luhn_remainder(&card)), (16, 0));
        let dni = stand_in_for(Kind::NationalId, &format!("{}T", &digits[..8]));
        prop_assert!(dni.len() == 9 && dni.ends_with(dni_letter(&dni[..8])));
    }

    #[test]
    fn an_email_goes_and_an_order_id_stays_among_any_text(
        noise in r"(Hi |thanks, |ES91|[0-9]{1,9}|[ .:+()'’\n-]|tel |DNI |\PC){0,30}",
    ) {
        let (text, _) = clean(&format!("{noise} ana@correo.es; PED-2026-004797; {noise}"));
        prop_assert!(!text.contains("ana@correo.es") && text.contains("PED-2026-004797"));
    }
}
