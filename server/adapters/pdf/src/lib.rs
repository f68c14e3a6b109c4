//! Invoices and credit notes as PDF.

pub mod words;

mod fonts;
mod invoice;
mod sheets;
mod text;

use berth_wire::{brand::Brand, invoices::Invoice};
use fontdb::Database;
use krilla::image::Image;
use sheets::Sheets;
use text::Typesetter;

#[derive(Debug, thiserror::Error)]
#[error("could not write a PDF: {0}")]
pub struct PdfError(String);

pub struct Pdf {
    pub bytes: Vec<u8>,
    /// The characters that no font has. Each is drawn as �.
    pub missing: Vec<char>,
}

/// How the operator looks today. What an invoice says of its seller was fixed when it was issued.
pub struct Letterhead {
    pub brand: Brand,
    /// A PNG.
    pub logo: Option<Vec<u8>>,
    pub shows_name: bool,
}

/// This blocks. For a script that the built-in font lacks it reads the system's fonts, and keeps nothing of them.
pub fn render(invoice: &Invoice, letterhead: Option<&Letterhead>) -> Result<Pdf, PdfError> {
    render_with(invoice, letterhead, Database::load_system_fonts)
}

/// [`render`], with the fonts that `find` finds.
pub fn render_with(
    invoice: &Invoice,
    letterhead: Option<&Letterhead>,
    find: impl FnOnce(&mut Database),
) -> Result<Pdf, PdfError> {
    let logo = letterhead.and_then(|head| head.logo.clone()).map(|png| Image::from_png(png.into(), true));
    let logo = logo.transpose().map_err(PdfError)?;
    let lay_out = |fonts| {
        let mut sheets = Sheets::new(Typesetter::new(fonts));
        invoice::lay_out(&mut sheets, invoice, letterhead, logo.clone());
        sheets
    };
    let mut sheets = lay_out(fonts::built_in()?);
    if !sheets.typesetter.wanted.is_empty() {
        let Typesetter { mut fonts, wanted, .. } = sheets.typesetter;
        let mut installed = Database::new();
        find(&mut installed);
        let country = invoice.content.buyer.country.as_ref().map(|country| country.as_str());
        fonts.extend(fonts::fallbacks(&installed, wanted, country));
        sheets = lay_out(fonts);
    }
    Ok(Pdf {
        bytes: sheets.draw(words::title(invoice))?,
        missing: sheets.typesetter.missing.into_iter().collect(),
    })
}
