//! The smallest files of each kind that their programs open.

use std::io::{Cursor, Write};

use zip::{ZipWriter, write::SimpleFileOptions};

const OPEN_XML: &str = "http://schemas.openxmlformats.org";

/// With one text on each page.
pub fn pdf(lines: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<u8> {
    let page = |line: &str| {
        (format!("BT /F 12 Tf 72 500 Td ({}) Tj ET", line.replace('\n', ") Tj 0 -30 Td (")), None)
    };
    pdf_of(lines.into_iter().map(|line| page(line.as_ref())).collect())
}

/// One page that is a picture, given as its dictionary's own entries and its bytes.
pub fn scan(entries: &str, picture: &[u8]) -> Vec<u8> {
    let image = stream(&format!("/Type/XObject/Subtype/Image{entries}"), picture);
    pdf_of(vec![("q 612 0 0 792 0 0 cm /I Do Q".into(), Some(image))])
}

fn stream(entries: &str, bytes: &[u8]) -> Vec<u8> {
    [format!("<<{entries}/Length {}>>\nstream\n", bytes.len()).as_bytes(), bytes, b"\nendstream"]
        .concat()
}

/// Each page is what it draws, and perhaps a picture.
fn pdf_of(pages: Vec<(String, Option<Vec<u8>>)>) -> Vec<u8> {
    let kids = String::from_iter((0..pages.len()).map(|page| format!("{} 0 R ", 4 + 3 * page)));
    let mut objects: Vec<Vec<u8>> = vec![
        "<</Type/Catalog/Pages 2 0 R>>".into(),
        format!("<</Type/Pages/Count {}/Kids[{kids}]>>", pages.len()).into(),
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>".into(),
    ];
    for (drawn, picture) in pages {
        let own = objects.len() + 1;
        let uses = picture
            .as_ref()
            .map_or("/Font<</F 3 0 R>>".into(), |_| format!("/XObject<</I {} 0 R>>", own + 2));
        let page = format!(
            "<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources<<{uses}>>/Contents {} 0 R>>",
            own + 1
        );
        objects.extend([
            page.into(),
            stream("", drawn.as_bytes()),
            picture.unwrap_or("null".into()),
        ]);
    }
    let (mut file, mut table) = (b"%PDF-1.4\n".to_vec(), String::new());
    for (number, object) in (1..).zip(&objects) {
        table += &format!("{:010} 00000 n \n", file.len());
        file.extend([format!("{number} 0 obj\n").as_bytes(), object, b"\nendobj\n"].concat());
    }
    let (size, at) = (objects.len() + 1, file.len());
    file.extend(format!("xref\n0 {size}\n0000000000 65535 f \n{table}trailer\n<</Size {size}/Root 1 0 R>>\nstartxref\n{at}\n%%EOF\n").bytes());
    file
}

fn zip(files: &[(&str, &str)]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in files {
        zip.start_file(*name, SimpleFileOptions::default()).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// Each target is of a kind, and they are numbered `r0`, `r1` and so on.
fn relationships(targets: &[(&str, &str)]) -> String {
    let each = (0..).zip(targets).map(|(number, (kind, target))| {
        format!(r#"<Relationship Id="r{number}" Type="{OPEN_XML}/officeDocument/2006/relationships/{kind}" Target="{target}"/>"#)
    });
    format!(
        r#"<Relationships xmlns="{OPEN_XML}/package/2006/relationships">{}</Relationships>"#,
        String::from_iter(each)
    )
}

/// The first file is the main one.
fn office(kind: &str, files: &[(&str, &str)]) -> Vec<u8> {
    let main = files[0].0;
    let types = format!(
        r#"<Types xmlns="{OPEN_XML}/package/2006/content-types"><Override PartName="/{main}" ContentType="application/vnd.openxmlformats-officedocument.{kind}.main+xml"/></Types>"#
    );
    zip(&[
        &[
            ("[Content_Types].xml", &*types),
            ("_rels/.rels", &relationships(&[("officeDocument", main)])),
        ],
        files,
    ]
    .concat())
}

pub fn docx(paragraphs: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<u8> {
    let body = String::from_iter(
        paragraphs
            .into_iter()
            .map(|text| format!("<w:p><w:r><w:t>{}</w:t></w:r></w:p>", text.as_ref())),
    );
    let document = format!(
        r#"<w:document xmlns:w="{OPEN_XML}/wordprocessingml/2006/main"><w:body>{body}</w:body></w:document>"#
    );
    office("wordprocessingml.document", &[("word/document.xml", &document)])
}

pub fn docx_with_footer(text: &str, footer: &str) -> Vec<u8> {
    let xml = |root: &str, inner: String| {
        format!(r#"<w:{root} xmlns:w="{OPEN_XML}/wordprocessingml/2006/main">{inner}</w:{root}>"#)
    };
    let [text, footer] =
        [text, footer].map(|text| format!("<w:p><w:r><w:t>{text}</w:t></w:r></w:p>"));
    let (document, footer) =
        (xml("document", format!("<w:body>{text}</w:body>")), xml("ftr", footer));
    office(
        "wordprocessingml.document",
        &[("word/document.xml", &document), ("word/footer1.xml", &footer)],
    )
}

/// The sheets `Due` and `Paid` have the text in their first cell, and a third is hidden.
pub fn xlsx(text: &str) -> Vec<u8> {
    let spaces = format!(
        r#"xmlns="{OPEN_XML}/spreadsheetml/2006/main" xmlns:r="{OPEN_XML}/officeDocument/2006/relationships""#
    );
    let sheet = |text| {
        format!(
            r#"<worksheet {spaces}><sheetData><row r="1"><c r="A1" t="inlineStr"><is><t>{text}</t></is></c></row></sheetData></worksheet>"#
        )
    };
    let names = r#"<sheet name="Due" sheetId="1" r:id="r0"/><sheet name="Paid" sheetId="2" r:id="r1"/><sheet name="Notes" sheetId="3" state="hidden" r:id="r2"/>"#;
    let files = [
        ("xl/workbook.xml", &*format!("<workbook {spaces}><sheets>{names}</sheets></workbook>")),
        (
            "xl/_rels/workbook.xml.rels",
            &relationships(&["a.xml", "b.xml", "c.xml"].map(|file| ("worksheet", file))),
        ),
        ("xl/a.xml", &sheet(text)),
        ("xl/b.xml", &sheet(text)),
        ("xl/c.xml", &sheet("unseen")),
    ];
    office("spreadsheetml.sheet", &files)
}

pub fn pptx(text: &str) -> Vec<u8> {
    let spaces = format!(
        r#"xmlns:p="{OPEN_XML}/presentationml/2006/main" xmlns:a="{OPEN_XML}/drawingml/2006/main" xmlns:r="{OPEN_XML}/officeDocument/2006/relationships""#
    );
    let shape =
        format!("<p:sp><p:txBody><a:p><a:r><a:t>{text}</a:t></a:r></a:p></p:txBody></p:sp>");
    let files = [
        (
            "ppt/presentation.xml",
            &*format!(
                r#"<p:presentation {spaces}><p:sldIdLst><p:sldId id="256" r:id="r0"/></p:sldIdLst></p:presentation>"#
            ),
        ),
        ("ppt/_rels/presentation.xml.rels", &relationships(&[("slide", "slide.xml")])),
        (
            "ppt/slide.xml",
            &format!("<p:sld {spaces}><p:cSld><p:spTree>{shape}</p:spTree></p:cSld></p:sld>"),
        ),
    ];
    office("presentationml.presentation", &files)
}

pub fn odt(text: &str) -> Vec<u8> {
    let spaces = String::from_iter(["office", "text"].map(|name| {
        format!(r#" xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0""#)
    }));
    let body =
        format!("<office:body><office:text><text:p>{text}</text:p></office:text></office:body>");
    let content = format!("<office:document-content{spaces}>{body}</office:document-content>");
    zip(&[("mimetype", "application/vnd.oasis.opendocument.text"), ("content.xml", &content)])
}

pub fn rtf(text: &str) -> Vec<u8> {
    format!(r"{{\rtf1\ansi{{\fonttbl{{\f0 Arial;}}}}\f0 {text}\par}}").into_bytes()
}

/// A file of each kind that says this, with its name.
pub fn each_kind(text: &str) -> [(&'static str, Vec<u8>); 6] {
    [
        ("a.pdf", pdf([text])),
        ("a.docx", docx([text])),
        ("a.xlsx", xlsx(text)),
        ("a.pptx", pptx(text)),
        ("a.odt", odt(text)),
        ("a.rtf", rtf(text)),
    ]
}
