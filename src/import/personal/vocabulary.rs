//! English and Spanish words that tell where a name is, and where none is. All are folded.

use std::collections::HashSet;
use std::sync::LazyLock;

use crate::import::words::{any_in, label_words};

/// Headings of columns that name people.
const PEOPLE: &str = "name names firstname lastname fullname surname nombre nombres apellido \
    apellidos customer cliente client requester solicitante contact contacto author autor sender \
    remitente from user usuario agent agente assignee asignado submitter reporter owner persona \
    person buyer comprador recipient destinatario titular";
/// Headings of columns that name something else, even beside one of those.
const THINGS: &str = "id product producto item articulo company empresa organization organizacion \
    organisation brand marca group grupo team equipo queue cola department departamento file \
    archivo tool status estado type tipo category categoria priority prioridad channel canal tag \
    tags etiqueta etiquetas subject asunto title titulo topic tema city ciudad country pais region \
    provincia warehouse almacen store tienda plan tier segment language idioma date fecha carrier \
    transportista reason motivo question pregunta message mensaje comment comentario note notes \
    reply answer respuesta description descripcion satisfaction rating sentiment";

const PARTICLES: &[&str] = &[
    "de", "del", "la", "las", "los", "van", "von", "der", "da", "di", "dos",
];

/// Words that follow a greeting, a sign-off or "I am", or fill a column of names, and name nobody.
const NOT_NAMES: &str = "a about account admin advance afternoon again agent all also am an and \
    angry anonymous any anyone anyway are as asking assistant at bad be been best both bot broken \
    but buyer by bye calling can cancel care cheers checking claude client colleagues company \
    confused contact could customer customers dear desk did disappointed do does done evening \
    everybody everyone folks for friend friends from get getting give going good got great guest \
    guys had happy has have having he hello help helpdesk here hey hi how i i'd i'll i'm i've id \
    if important in interested invoice is it it's its just kind know last let list look looking \
    lot madam madame many me missing morning mr mrs ms dr miss much my need new no none not now \
    null of ok okay on or order orders our out payment people phone please pls price problem ps \
    question quick really refund regarding regards ridiculous sales send sent service she shipping \
    shop should show sincerely sir sirs so some someone sorry staff status still store support \
    sure system team tell test thank thanks that the there they this ticket to today too tracking \
    trying unable unacceptable unassigned unknown urgent user very visitor waiting want was we \
    what what's when where where's which who why wishes with wondering world would writing wrong \
    yes yesterday you your yours \
    american british english french german italian mexican spanish \
    monday tuesday wednesday thursday friday saturday sunday \
    acabo adios agente al alguien amigo amigos anonimo antemano aqui asignar atencion atentamente \
    ayer ayuda buen buena buenas bueno buenos cancelar chicos cliente clienta como compre con \
    consulta cordial cordiales cual cuales cuando cuanto cuantos cuenta dia dias disculpa disculpe \
    don dona donde el ella en enviado envio equipo es esta estado este esto estoy factura favor \
    gente gracias ha hace hay he hice hola hoy le les llamo lo mi mil mis muchas muy necesito \
    noches nombre nos nuevo nueva numero os otra para pd pedido pedidos perdon pero podeis podria \
    podrian podrias por problema puede pueden puedes puedo que queria quien quiero quisiera \
    reembolso saludo saludos se senor senora senores servicio si sigo sin socio soporte soy sr sra \
    srta su tal tardes telefono tengo tienda todo todos tu un una urgente usuario ventas vez y ya yo";

/// Names that are also everyday words.
const ALSO_WORDS: &str = "will may mark bill grant rose hope faith joy art pat sue rob jack max \
    april june august price young long short white black brown green gray grey day love king cook \
    page case chase rich hall wood stone field park price cash banks card post west north \
    rosa luz sol mar paz cruz alba flor blanco blanca pilar dolores amparo mercedes rio rios \
    calle casa casas campo campos mesa vega bueno rico moreno rubio domingo julio abril mayo marco";

pub fn is_particle(word: &str) -> bool {
    PARTICLES.contains(&word)
}

pub fn is_no_name(word: &str) -> bool {
    static WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| NOT_NAMES.split(' ').collect());
    WORDS.contains(word) || is_particle(word)
}

pub fn is_also_a_word(word: &str) -> bool {
    ALSO_WORDS.split(' ').any(|known| known == word)
}

pub fn holds_people(heading: &str) -> bool {
    any_in(&label_words(heading), PEOPLE) && may_hold_people(heading)
}

pub fn may_hold_people(heading: &str) -> bool {
    let words = label_words(heading);
    // In `comments.author.name`, only the end says what the value is.
    let nested = heading.matches('.').count() >= 2;
    !any_in(
        &words[if nested {
            words.len().saturating_sub(2)
        } else {
            0
        }..],
        THINGS,
    )
}

/// What announces a name.
#[derive(Clone, Copy, PartialEq)]
pub enum Cue {
    Greeting,
    SignOff,
    /// "I am" and titles: a name follows only if it has a capital.
    Mention,
    /// "My name is": a name follows however it is written.
    Naming,
}

/// The cue that ends with `word`, given the word before it.
pub fn cue(previous: &str, word: &str) -> Option<Cue> {
    Some(match (previous, word) {
        (
            _,
            "hi" | "hello" | "hey" | "dear" | "hola" | "buenas" | "estimado" | "estimada"
            | "querido" | "querida",
        )
        | ("good", "morning" | "afternoon" | "evening")
        | ("buenos" | "buenas" | "buen", "dias" | "dia" | "tardes" | "noches") => Cue::Greeting,
        (
            _,
            "thanks" | "thx" | "regards" | "cheers" | "sincerely" | "best" | "wishes"
            | "faithfully" | "truly" | "yours" | "gracias" | "saludo" | "saludos" | "abrazo"
            | "atentamente" | "atte" | "cordialmente" | "cordiales" | "firmado" | "fdo",
        )
        | ("thank", "you")
        | ("in", "advance")
        | ("thanks", "again")
        | ("so" | "very", "much")
        | ("saludo", "cordial")
        | ("de", "antemano") => Cue::SignOff,
        (
            _,
            "soy" | "i'm" | "mr" | "mrs" | "ms" | "miss" | "dr" | "sr" | "sra" | "srta" | "dra"
            | "senor" | "senora" | "don" | "dona" | "named",
        )
        | ("i", "am")
        | ("this", "is")
        | ("le" | "les" | "te" | "os", "escribe" | "habla")
        | ("nombre", "de") => Cue::Mention,
        ("name", "is") | ("my", "name's") | ("me", "llamo") | ("nombre", "es") => Cue::Naming,
        _ => return None,
    })
}
