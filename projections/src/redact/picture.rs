//! Covering the credentials that a picture shows.

use std::io::Cursor;

use image::{ImageFormat, Rgb, RgbImage, codecs::jpeg::JpegEncoder};
use sakshi_journal::{
    Code, Failure,
    model::{FieldKind, Rectangle, TextLayout},
};

use super::masker::{Masker, merged};
use crate::Result;

const COVER: Rgb<u8> = Rgb([64, 64, 64]);
/// Glyphs reach a little beyond their boxes. In CSS pixels.
const MARGIN: f32 = 2.0;
const JPEG_QUALITY: u8 = 75;

/// The picture as it is if it shows no credential. Without a layout, nothing can be covered.
pub(super) fn covered(
    image: Vec<u8>,
    layout: Option<&TextLayout>,
    masker: &Masker,
) -> Result<Vec<u8>> {
    let Some(layout) = layout.filter(|_| masker.masks_secrets()) else {
        return Ok(image);
    };
    let boxes = boxes_to_cover(layout, masker);
    if boxes.is_empty() {
        return Ok(image);
    }
    paint(&image, layout.width, &boxes).map_err(cannot_cover)
}

pub(super) fn blanked(image: Vec<u8>) -> Result<Vec<u8>> {
    paint(&image, 1.0, &[[0.0, 0.0, 1.0, f32::MAX]]).map_err(cannot_cover)
}

fn cannot_cover(cause: image::ImageError) -> Failure {
    Code::Internal.because(format!("A picture cannot be covered: {cause}."))
}

/// The pieces are searched as one text, since markup can cut a value into several.
fn boxes_to_cover(layout: &TextLayout, masker: &Masker) -> Vec<Rectangle> {
    let text: String = layout.pieces.iter().map(|piece| &*piece.text).collect();
    let mut spans = merged(masker.in_text(&text)).into_iter().peekable();
    let mut boxes = layout.unread.clone();
    let mut start = 0;
    for piece in &layout.pieces {
        let end = start + piece.text.len();
        while spans.next_if(|span| span.range.end <= start).is_some() {}
        let is_secret_field = match piece.field {
            Some(FieldKind::Password) => true,
            Some(FieldKind::Text) => masker.is_secret_field_value(&piece.text),
            None => false,
        };
        if is_secret_field || spans.peek().is_some_and(|span| span.range.start < end) {
            boxes.extend(&piece.boxes);
        }
        start = end;
    }
    boxes
}

fn paint(encoded: &[u8], css_width: f32, boxes: &[Rectangle]) -> image::ImageResult<Vec<u8>> {
    let format = image::guess_format(encoded)?;
    let mut reader = image::ImageReader::with_format(Cursor::new(encoded), format);
    // The browser has bounded its size.
    reader.no_limits();
    let mut picture: RgbImage = reader.decode()?.into_rgb8();
    let scale = picture.width() as f32 / css_width.max(1.0);
    let pixels = |from: f32, length: f32, most: u32| {
        let end = ((from + length + MARGIN) * scale).ceil() as u32;
        ((from - MARGIN) * scale) as u32..end.min(most)
    };
    for &[left, top, width, height] in boxes {
        for y in pixels(top, height, picture.height()) {
            for x in pixels(left, width, picture.width()) {
                picture.put_pixel(x, y, COVER);
            }
        }
    }
    let mut out = Cursor::new(Vec::new());
    match format {
        ImageFormat::Jpeg => {
            picture.write_with_encoder(JpegEncoder::new_with_quality(&mut out, JPEG_QUALITY))?
        }
        other => picture.write_to(&mut out, other)?,
    }
    Ok(out.into_inner())
}
