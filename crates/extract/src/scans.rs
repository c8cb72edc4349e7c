//! The pictures of a PDF's scanned pages, as JPEG or PNG. A scanner makes each page one picture, so none is drawn.

use lopdf::{Document, Object, xobject::PdfImage};
use png::{BitDepth, ColorType};

const MOST_PAGES: usize = 20;
const MOST_BYTES: usize = 32 << 20;

/// The largest picture of each of these pages, where its encoding is known.
pub(crate) fn of(bytes: &[u8], numbers: &[u32]) -> Vec<(u32, Vec<u8>)> {
    let Ok(document) = Document::load_mem(bytes) else { return Vec::new() };
    let (pages, mut spent) = (document.get_pages(), 0);
    let scan = |number: &u32| {
        let images = document.get_page_images(*pages.get(number)?).ok()?;
        let largest = images.iter().max_by_key(|image| image.width.saturating_mul(image.height))?;
        Some((*number, picture(&document, largest)?))
    };
    let fits = |(_, picture): &(u32, Vec<u8>)| {
        spent += picture.len();
        spent <= MOST_BYTES
    };
    numbers.iter().take(MOST_PAGES).filter_map(scan).take_while(fits).collect()
}

fn picture(document: &Document, image: &PdfImage) -> Option<Vec<u8>> {
    let (width, height) = (u32::try_from(image.width).ok()?, u32::try_from(image.height).ok()?);
    let mut stream = document.get_object(image.id).ok()?.as_stream().ok()?.clone();
    let mut filters = image.filters.clone().unwrap_or_default();
    // The last filter may be a picture's own encoding, and those before it only pack that.
    let encoding = filters.pop_if(|last| matches!(&**last, "DCTDecode" | "CCITTFaxDecode"));
    stream.dict.set("Filter", Vec::from_iter(filters.iter().map(|name| Object::from(&**name))));
    let mut data =
        if filters.is_empty() { stream.content } else { stream.decompressed_content().ok()? };
    match encoding.as_deref() {
        Some("DCTDecode") => return Some(data),
        Some(_) => data = unfax(&data, width, height)?,
        None => {}
    }
    let bits = u8::try_from(image.bits_per_component.unwrap_or(1)).ok()?;
    let row = (width as usize * usize::from(bits)).div_ceil(8);
    let mut png = Vec::new();
    let mut encoder = png::Encoder::new(&mut png, width, height);
    encoder.set_depth(BitDepth::from_u8(bits)?);
    match (palette(document, image), data.len().checked_div(row * height as usize)?) {
        (Some(colours), 1) => {
            encoder.set_color(ColorType::Indexed);
            encoder.set_palette(colours);
        }
        (None, 1) => encoder.set_color(ColorType::Grayscale),
        (None, 3) => encoder.set_color(ColorType::Rgb),
        _ => return None,
    }
    data.truncate(data.len() - data.len() % (row * height as usize));
    let mut writer = encoder.write_header().ok()?;
    writer.write_image_data(&data).and_then(|()| writer.finish()).ok()?;
    Some(png)
}

/// Rows of bits, from the Group 4 encoding that black and white scans have.
fn unfax(data: &[u8], width: u32, height: u32) -> Option<Vec<u8>> {
    let mut rows = Vec::new();
    fax::decoder::decode_g4(data.iter().copied(), width, Some(height), |changes| {
        let pixels = Vec::from_iter(fax::decoder::pels(changes, width));
        rows.extend(pixels.chunks(8).map(|eight| {
            let bit = |(at, &pixel)| u8::from(pixel == fax::Color::White) << (7 - at);
            eight.iter().enumerate().map(bit).sum::<u8>()
        }));
    })?;
    Some(rows)
}

/// Red, green and blue for each index, if the picture is made of indexes.
fn palette(document: &Document, image: &PdfImage) -> Option<Vec<u8>> {
    let space = image.origin_dict.get_deref(b"ColorSpace", document).ok()?.as_array().ok()?;
    let [_, _, last, table] = &space[..] else { return None };
    let table = match document.dereference(table).ok()?.1 {
        Object::Stream(stream) => stream.get_plain_content().ok()?,
        text => text.as_str().ok()?.to_vec(),
    };
    let is_grey = i64::try_from(table.len()).ok()? == last.as_i64().ok()?.checked_add(1)?;
    Some(if is_grey { table.into_iter().flat_map(|grey| [grey; 3]).collect() } else { table })
}
