//! What follows a writer's own words in every mail: a signature, a legal notice, how to unsubscribe.

use std::{ops::Range, sync::LazyLock};

use regex::{Regex, RegexSet};

use super::{
    Earlier, Folded, Line, Mail,
    intros::{Intro, Sender},
    known::Letters,
    links::LINK,
    paragraphs, pattern,
};

/// A longer notice is folded only once its sender has sent it before.
const NOTICE_CHARS: usize = 300;
/// Enough for a company and its address.
const NAME_WORDS: usize = 10;
const SIGNATURE_LINES: usize = 16;
/// A marker would save nothing on less.
const LEAST_BYTES: usize = 16;

/// A notice that is seen for the first time is folded only if it has no other words than these, and names.
const LEGAL_WORDS: &str = "a about above address addressed addressee all also an and any are as at attached attachment attachments \
    be before by communication company confidential confidentiality consider contain contains content contents copies copy \
    copying delete destroy disclose disclosure dissemination distribute distribution do e email entity environment error files \
    for from have hereby if immediately in including individual information intended is it its legally mail may message mistake \
    must named no not notice notified notify number of office only or original otherwise person please printing privileged \
    prohibited proprietary protected receive received recipient recipients registered reply review s sender should sole solely \
    strictly system that the this to transmission transmitted unauthorised unauthorized unlawful us use which whom with you your";
const LIST_WORDS: &str = "a account address all an any are as at be because browser by can change click communications customer \
    don e email emails from future getting have hear here if in like link list longer mail mailing manage marketing message \
    messages more newsletter newsletters no not notification notifications of on opt opted or our out please policy preferences \
    privacy re receive received receiving registered reserved rights sent settings signed stop subscribed subscription t terms \
    the these this time to unsubscribe up update updates us ve view want was website wish with would you your";

/// It takes two of these.
static LEGAL: LazyLock<RegexSet> = LazyLock::new(|| {
    let cues = [
        r"(?:this|the information in this) (?:e-?mail|message|communication|transmission)\b.{0,90}(?:confidential|privileged|intended)|diese (?:e-?mail|nachricht).{0,60}vertraulich|ce (?:message|courriel).{0,90}confidentiel|este (?:mensaje|correo).{0,90}confidencial|esta mensagem.{0,90}confidencia|questo messaggio.{0,90}riservat|dit bericht.{0,90}vertrouwelijk",
        r"intended (?:solely |only )?(?:for|recipient)|addressee|adressat|destinat[aá]|geadresseerde",
        r"in error|by mistake|irrtümlich|par erreur|por error|por engano|per errore|abusievelijk",
        r"(?:notify|contact|inform) the sender|den absender|l.expéditeur|al remitente|o remetente|il mittente|de afzender",
        r"unauthori[sz]ed|prohibited|nicht gestattet|interdite|prohibid|proibid|vietat|verboden",
        r"registered (?:office|in england)|sitz der gesellschaft|handelsregister|amtsgericht",
        r"company (?:number|no)|geschäftsführer|\bhrb\b",
        r"consider the environment",
        r"before printing",
    ];
    RegexSet::new(cues.map(|cue| format!("(?i){cue}"))).expect("valid patterns")
});
static LIST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"unsubscribe|opt[ -]out|(?:receiv(?:ed|ing)|getting) this (?:e-?mail|message|newsletter|because)|this (?:e-?mail|message) was sent to|(?:e-?mail|notification|subscription) (?:preferences|settings)|all rights reserved|abmelden|abbestellen|désabonner|désinscrire|darte de baja|darse de baja|cancelar (?:a |la )?(?:inscri|suscri)|disiscriv|uitschrijven|afmelden|配信停止",
    )
});
static DEVICE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:sent from my|get outlook for|sent from (?:outlook|mail) for|von meinem .* gesendet|envoyé de mon|enviado desde mi|enviado do meu|inviato da)\b[^.,?!]{0,80}(?:\S*://\S+)?$",
    )
});

/// Works up from the end, past quotes, to the last of the writer's own words.
pub(super) fn fold(
    lines: &mut [Line],
    intros: &[Intro],
    unmarked: usize,
    mail: &Mail,
    by_sender: &[&Earlier],
) {
    let is_intro = |at: usize| intros.iter().any(|intro| intro.lines.contains(&at));
    let is_edge = |at: usize| is_intro(at) != is_intro(at.saturating_sub(1));
    let mut own = paragraphs(lines, 0..lines.len(), is_edge);
    own.retain(|it| {
        lines[it.start].depth == 0 && lines[it.start].folded.is_none() && !is_intro(it.start)
    });
    let was_sent = |lines: &[Line]| {
        !by_sender.is_empty() && {
            let letters = Letters::of(lines);
            by_sender.iter().any(|earlier| earlier.has(&letters))
        }
    };

    // A server adds its notice at the very end, below a quote too.
    for paragraph in own.split_off(own.partition_point(|it| it.start < unmarked)).into_iter().rev()
    {
        if !(is_legal(&text_of(&lines[paragraph.clone()])) && was_sent(&lines[paragraph.clone()])) {
            break;
        }
        mark(&mut lines[paragraph]);
    }
    // A postal address may follow a list's footer.
    let mut passed = 0;
    while let [_, .., last] = &own[..own.len() - passed] {
        let text = text_of(&lines[last.clone()]);
        let is_short = text.chars().count() < NOTICE_CHARS;
        let says_nothing_new =
            |formulas| is_short && is_made_of(formulas, &text) || was_sent(&lines[last.clone()]);
        let has_link = lines[last.clone()].iter().any(|line| LINK.is_match(line.text));
        let is_a_bare_link = has_link && text.split_whitespace().count() <= 4;
        if is_legal(&text)
            && says_nothing_new(LEGAL_WORDS)
            && !Sender::of(mail.from).is_called_in(&lines[last.start].text.to_lowercase())
            || mail.is_bulk
                && is_short
                && LIST.is_match(&text)
                && (is_a_bare_link || says_nothing_new(LIST_WORDS))
        {
            mark(&mut lines[last.clone()]);
            own.remove(own.len() - passed - 1);
        } else if mail.is_bulk && is_short && passed < 2 {
            passed += 1;
        } else {
            break;
        }
    }
    if let Some(signature) = signature(lines, &own, mail, was_sent) {
        mark(&mut lines[signature]);
    }
}

/// What is below the last line of dashes or the sender's name, if they have sent it before.
fn signature(
    lines: &[Line],
    own: &[Range<usize>],
    mail: &Mail,
    was_sent: impl Fn(&[Line]) -> bool,
) -> Option<Range<usize>> {
    let (first, end, sender) = (own.first()?.start, own.last()?.end, Sender::of(mail.from));
    let is_own =
        |at: &usize| lines[*at].is_blank() || lines[*at].depth == 0 && lines[*at].folded.is_none();
    let reach = (first + 1..end).rev().take_while(is_own).filter(|&at| !lines[at].is_blank());
    let is_detail = |line: &Line| {
        let text = LINK.replace_all(line.text, "");
        let is_sentence =
            text.ends_with('?') || text.ends_with(['.', '!']) && text.split(' ').count() > 5;
        let is_afterthought = text.replace('.', "").to_lowercase().starts_with("ps");
        text.chars().count() <= 120 && !is_sentence && !is_afterthought || is_legal(&text)
    };
    let below = |at: usize| {
        let text = lines[at].text;
        let is_name = !mail.is_bulk
            && text.chars().count() <= 60
            && !text.ends_with([',', '.', '?', '!', ':'])
            && sender.signs(&text.to_lowercase());
        let start = if is_name { at + 1 } else { at };
        let block = &lines[start..end];
        let has_shape =
            text == "--" || (is_name || DEVICE.is_match(text)) && block.iter().all(is_detail);
        (has_shape && text_of(block).len() >= LEAST_BYTES && was_sent(block)).then_some(start..end)
    };
    reach.take(SIGNATURE_LINES).filter_map(below).last()
}

fn is_legal(text: &str) -> bool {
    LEGAL.matches(text).iter().count() >= 2
}

fn is_made_of(formulas: &str, text: &str) -> bool {
    let words = text
        .split_whitespace()
        .filter(|word| !word.contains('@'))
        .flat_map(|word| word.split(|it: char| !it.is_alphanumeric()));
    let others = Vec::from_iter(words.filter(|word| {
        !word.is_empty() && formulas.split_whitespace().all(|it| !it.eq_ignore_ascii_case(word))
    }));
    others.len() <= NAME_WORDS
        && others.iter().all(|word| !word.starts_with(char::is_lowercase))
        && !text.contains(['$', '€', '£'])
}

fn text_of(lines: &[Line]) -> String {
    LINK.replace_all(&Vec::from_iter(lines.iter().map(|line| line.text)).join(" "), "").into_owned()
}

fn mark(lines: &mut [Line]) {
    lines
        .iter_mut()
        .filter(|line| !line.is_blank())
        .for_each(|line| line.folded = Some(Folded::Footer));
}
