//! The words by which mails speak of codes and links, as [`fold`](super::context::fold) spells them.
//!
//! Each list has English, German, French, Spanish, Portuguese, Italian and Dutch, then Polish and Turkish,
//! and then Russian, Japanese, Chinese and Korean.

use std::sync::LazyLock;

use regex::Regex;

/// Here `\b`, `\d` and `\w` know ASCII alone, which makes a pattern far cheaper to build and to run.
pub(super) fn pattern(written: &str) -> Regex {
    let plain = written.replace(r"\b", r"(?-u:\b)").replace(r"\d", "[0-9]").replace(r"\w", "[a-z]");
    Regex::new(&plain).expect("the pattern is valid")
}

macro_rules! cues {
    ($($(#[$doc:meta])* $name:ident = $($part:expr),+;)*) => {$(
        $(#[$doc])*
        pub(super) static $name: LazyLock<Regex> = LazyLock::new(|| pattern(&[$($part),+].concat()));
    )*};
}

const CODE_WORDS: &str = concat!(
    r"code\b|codes\b|\bpin\b|\btoken\b|\bdigits?\b|characters|ziffern|zahlenfolge|chiffres|codigo|\bclave\b|digitos|numeros\b|codice|cifre|cijfers|",
    r"\bkod[u]?\b|код|コード|確認番号|暗証番号|数字|桁|[代密号]码|코드",
);

const SIGN_IN_CODES: &str = concat!(
    r"(?:verification|security|authentication|log.?in|log.?on|sign.?in|sign.?up|2fa|mfa|two.?(?:factor|step)|",
    r"reset|recovery|backup|guard|launch|authenticator)[ -](?:code|pin|number|key|token)|(?:one.?time|single.?use|temporary) pass|\bt?otp\b|",
    r"\b[ms]?tan\b|-tan\b|einmal-?(?:code|kennwort|passwort|pin)|(?:anmelde|verifizierungs|verifikations|sicherheits|authentifizierungs|",
    r"login|freigabe|pruf|uberprufungs|wiederherstellungs)-?code|(?:temporare|vorlaufige)\w* (?:pass|kenn)wort|",
    r"code (?:de |d')(?:connexion|verification|securite|validation|authentification|reinitialisation|recuperation)|",
    r"(?:code|passe|acces) (?:a usage unique|temporaire|provisoire)|",
    r"(?:codigo|clave) de (?:verificac|segur|autenticac|inicio de ses|login|validac|recuperac)|clave dinamica|",
    r"(?:contrasena|clave|senha|passe|pin) (?:de (?:un solo uso|uso unico)|tempora|provisori)|",
    r"codice (?:di )?(?:verifica|sicurezza|autenticazione|monouso|otp)|(?:verificatie|beveiligings|inlog)code|",
    r"kod (?:weryfikac|jednorazow|logowania|bezpiecz)|(?:dogrulama|guvenlik) kodu|код (?:подтверждения|для входа|безопасности)|",
    r"(?:одноразовый|проверочный) (?:код|пароль)|認証(?:コード|番号|キー)|ワンタイム|(?:セキュリティ|ログイン|検証)ー?コード|仮パスワード|",
    r"验证码|驗證碼|校验码|动态密码|인증 ?(?:번호|코드)",
);

const SIGNING_IN_WORDS: &str = concat!(
    r"\b(?:sign|log)(?:ging|ing|s)?[ -]?(?:you )?(?:in|on|into|up)\b|verif|authenti|identit|it's (?:really )?you|password|two.?(?:factor|step)|\b2fa\b|",
    r"confirm (?:your|this|that|the) (?:e-?mail|address|account|device)|new device|approv|unlock|activat|freischalt|aktivier|activer|activar|ativar|palavra.passe|",
    r"anmeld|anzumelden|einlog|einzulog|passwort|kennwort|dass (?:sie|du) es|(?:adresse|konto|mail) (?:zu )?bestatig|bestatig\w+ (?:\w+ ){1,2}(?:e-mail|konto)|",
    r"connexion|connecter|mot de passe|bien (?:vous|la votre)|confirme\w* (?:votre|ton|cette|que cette) (?:adresse|compte|e-?mail)|",
    r"inici\w+ (?:de )?ses|\bentrar?\b|acceder|acceso|acesso|acessar|contrasena|\bsenha\b|identidad|autentic|(?:eres tu|e voce)\b|",
    r"confirm\w+ (?:tu|su|o seu|seu|a sua|sua) (?:correo|cuenta|conta|e-?mail|direccion|endereco)|acced[ie]|accesso|inloggen|aanmeld|wachtwoord|",
    r"zaloguj|logowan|giris|вход|войти|пароль|ログイン|サインイン|認証|本人確認|アドレスの登録|パスワード|登录|登入|密码|验证|로그인|인증|비밀번호",
);

const SIGN_IN_LINKS: &str = concat!(
    r"magic.?link|(?:sign.?in|log.?in|reset|verification|confirmation|activation) link|password reset|(?:reset|forgot\w*|recover) (?:\w+ ){0,2}(?:password|account)|",
    r"(?:choose|create|set|pick) (?:up )?(?:a |your )?(?:new )?(?:\w+ )?password|no password|without (?:a )?password|signs? you in|logs? you in|",
    r"(?:verify|confirm|activate|set up) (?:\w+ ){0,2}(?:e-?mail|account|identity)|",
    r"(?:anmelde|login|bestatigungs|aktivierungs)-?link|passwort (?:\w+ ){0,2}(?:zuruck|vergess|vergeb|festleg)|neues (?:pass|kenn)wort|ohne passwort|",
    r"zurucksetzen|meldet (?:dich|sie) |(?:adresse|mail|konto) (?:zu )?(?:bestatigen|aktivieren)|",
    r"lien (?:de connexion|magique)|reinitialis|(?:nouveau|autre) mot de passe|passe oublie|sans mot de passe|ouvre (?:votre|ta) session|",
    r"(?:confirm|verifi|activ)e\w* (?:votre|mon|ton) (?:adresse|compte|e-?mail)|",
    r"(?:enlace|link|ligacao) (?:magic[oa]|de aces|de acces|de inicio|para (?:iniciar|entrar))|restablec|redefin|recuper\w+ (?:\w+ ){0,2}(?:cuenta|conta|contrasena|senha|acces|aces)|",
    r"nueva contrasena|contrasena nueva|nova (?:senha|palavra)|senha nova|s[ie][nm] (?:contrasena|senha|palavra.passe)|",
    r"(?:confirm|verifi[cq]u?|ac?tiv)\w+ (?:\w+ ){0,2}(?:correo|cuenta|conta|e-?mail)|reimposta|nuova password|link di accesso|",
    r"wachtwoord (?:opnieuw|herstel|reset|vergeten)|nieuw wachtwoord|inloglink|resetuj|nowe haslo|sifre\w* sifirla|",
    r"сброс\S* парол|сбросить пароль|восстановлени\S* (?:парол|доступ)|ссылк\S* для входа|",
    r"再設定|パスワード.{0,3}リセット|新しいパスワード|(?:ログイン|認証)用?の?(?:リンク|url)|アドレス.{0,2}(?:確認|認証)|本登録|重置密码|密码重置|登录链接|비밀번호 재설정",
);

/// What mails are about whose numbers are to stay.
const ERRANDS: &str = concat!(
    r"\border|invoice|receipt|tracking|parcel|package|shipment|deliver|pick.?up|discount|promo|coupon|voucher|gift|checkout|\d ?%|booking|booked|reserv(?:ation|ee)|",
    r"flight|check-in|meeting|webinar|\berror|\bcommit|\bdoor\b|\bgate\b|wi-?fi|referral|confirmation (?:number|no\b)|numero de confirma|",
    r"bestell|rechnung|sendung|paket|abhol|rabatt|gutschein|warenkorb|buchung|reservier|fehler|aktions|",
    r"commande|facture|colis|suivi|retrait|remise|reduction|panier|erreur|reunion|",
    r"pedido|carrinho|carrito|oferta|factura|fatura|nota fiscal|seguimiento|rastre|paquete|encomenda|descuento|rebaja|cesta|comprobante|desconto|frete|cupo[nm]|reserva|vuelo|\bvoo\b|\berro\b|reuniao|",
    r"ordine|fattura|spedizione|sconto|prenotazione|factuur|korting|zamowien|siparis|заказ|скидк|промо|",
    r"注文|請求|配送|荷物|追跡|クーポン|割引|円引|予約|エラー|会議|订单|快递|优惠|주문|쿠폰",
);

/// What else a number may be the number of.
const OTHERS: &str = concat!(
    r"account|customer|member|ticket|\bcase|\bref\b|referen|ending(?: in)?|\bzip|postal|\bpost|product|item|\bsku|status|\bexit|\barea|sort|vendor|\broom|suite|\bbox|",
    r"\bid\b|\bcall|phone|\btel\b|\bfax|version|\bbuild|\bjob|\bport\b|\bpr\b|\brfc|\biso|contract|policy|",
    r"\bkonto|kunden|vertrag|auftrag|vorgang|endung|\bplz|\bhrb|artikel|zweck|client|dossier|contrat|appele\w(?: le)?|",
    r"cuenta|\bconta\b|cliente|empleado|compra|matricula|terminada en|\bfinal|protocolo|chamado|servi[cz]\w+|evento|\bcep|\bsac\b|",
    r"pipeline|ビルド|商品|契約|会員|お客様|受付|問い?合わ?せ|郵便|電話|窓口",
);

cues! {
    WRAP = r"([a-zà-ü,]) ?\n[> ]*([a-zà-ü]{2})";
    SENTENCE_END = r"[.!?]\s|[\n。]";
    /// One of these is in any mail that has a secret.
    ANY_CUE = CODE_WORDS, "|", SIGN_IN_CODES, "|", SIGNING_IN_WORDS, "|", SIGN_IN_LINKS, "|reset|magic|token|account|konto|compte|cuenta|conta";
    /// Of any kind.
    CODE = CODE_WORDS, "|", SIGN_IN_CODES;
    ENDS_IN_CODE = "(?:", CODE_WORDS, "|", SIGN_IN_CODES, r")\w*[^a-z0-9]*$";
    SIGN_IN_CODE = SIGN_IN_CODES;
    SIGNING_IN = SIGNING_IN_WORDS;
    SIGN_IN_LINK = SIGN_IN_LINKS;
    ERRAND = ERRANDS;
    /// The label of a number that is to stay, straight before it.
    OTHER_NUMBER = "(?:(?:", ERRANDS, "|", OTHERS,
        r")\w*[ -]?(?:confirmation |確認)?(?:code|number|nummer|nr|no|id|コード|番号|号)?[^a-z0-9\u{3041}-\u{9fff}]*(?:(?:is|ist|lautet|est|es|e|el|o|は)[^a-z0-9\u{3041}-\u{9fff}]*)?",
        r"|[#©〒№$€£¥第] ?|\bn\.?[°º] ?|\(c\) |\(!)$";
    LEADS_TO_A_VALUE = r"(?:[:=「【】]|\b(?:is|ist|lautet|est|es|e)\b|は|为|是)[^a-z0-9\u{3041}-\u{9fff}]*$";
    IS_YOUR_CODE = r"^[^a-z0-9]{0,4}(?:is|ist|est|es|e|as|als|votre|ton|[-—–] (?:ваш|код))\b.{0,50}(?:", CODE_WORDS, "|", SIGN_IN_CODES, ")";
    FOR = r"\b(?:for|fur|pour|para|per|voor)\b";
    /// After a number that stands on a line of its own.
    ASIDE = r"^ *\(";
    UNIT = r"^ ?(?:[%€$£円件年点]|(?:eur|usd|gbp|chf|euros?|dollars?|stuck|points?|punkte|users|logins|times|items|units|messages|sms|km|ms|[kmg]b)\b)";
    TYPE_IT = r"\b(?:enter|type|use|paste|input|copy|key in|composez|copi[ae]\w?|introduza|trage?n?|gib|geben|eingeben|eintippen|saisi\w+|entre[zr]|recopiez|tapez|utilise\w?|introdu\w+|escrib\w|pon[ea]?|ingres\w|us[ae]|digite|insira|informe|inserisci|voer)\b|введите|入力|输入|입력";
    /// That it is short-lived, or for nobody else.
    SECRECY = concat!(
        r"\d ?min|(?:five|ten|fifteen|thirty|few|zehn|funf|dix|cinq|diez|cinco|dez|quinze|quince) minut|quarter of an hour|\d分[間で以]|\d分钟|\d ?минут|",
        r"(?:not|n't|never) (?:\w+ )?(?:share|forward|give)|(?:n't|not) (?:request|ask|try|you)|works? (?:only )?once|only (?:be used |works )?once|",
        r"(?:valid|expires?) (?:\w+ ){1,3}(?:an|one|\d+) hour|niemande|nicht weiter|nicht angefordert|nur einmal|(?:\d+|eine) stunden? (?:lang )?gultig|",
        r"ne (?:le |la )?(?:partage|communique|transfere|transmette)|l'origine de cette|(?:pendant|dans|valable) (?:une|\d+) heure|",
        r"no (?:l[oa] )?compart|nao (?:o |a )?(?:compartilh|partilh|inform)|(?:no|nao) (?:l[oa] )?(?:has |ha )?solicit|no has sido|no l[oa] reenvi|(?:una sola|uma unica) vez|une seule fois|(?:solo|so) (?:\w+ ){1,2}(?:una|uma) vez|",
        r"(?:caduca|expira|vence) e[nm] (?:\w+|\d+) hora|non condivid|никому|教えない|共有しない|心当たり|一度使う|時間(?:有効|以内)|请勿|타인",
    );
    /// What a link says that signs its visitor in.
    LINK_ACTION = r"\b(?:sign|log)(?: me)?[ -]?in\b|\bverify\b|\breset\b|\bactivate\b|anmelden|einloggen|connecter|connexion|iniciar ses|\bentrar\b|acceder|acessar|accedi|inloggen|zaloguj|войти|ログイン|サインイン|登录|로그인|", SIGN_IN_LINKS;
    UNSUBSCRIBE = r"unsubscribe|opt.out|abmelden|abbestellen|desinscri|desabonn|de baja|cancelar (?:a |la )?(?:inscri|suscrip|subscri)|descadastr|отписа|配信停止|退订";
    OTHER_LINK = concat!(
        r"privacy|terms|\bhelp|support|contact|\bfaq|\bread\b|learn more|browser\b.{0,3}$|preferences|\bblog|\bdiff\b|\bdocs?\b|twitter|facebook|linkedin|instagram|youtube|\bshop|\bjoin|",
        r"datenschutz|impressum|\bagb|hilfe|lesen|confidentialite|mentions|\baide|\blire|privacidad|condiciones|termos|ayuda|ajuda|\ble(?:e|er|ia|r)\b|規約|ヘルプ|質問|プライバシー|",
    ), ERRANDS;
}
