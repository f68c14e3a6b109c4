//! A4 pages with marks on them. They are drawn only at the end, when their number is known.

use krilla::{
    Document,
    color::rgb,
    geom::{PathBuilder, Point, Rect, Size, Transform},
    image::Image,
    metadata::Metadata,
    page::PageSettings,
    paint::Fill,
};

use crate::{
    PdfError,
    text::{self, Line, Typesetter},
};

const SIZE: (f32, f32) = (595.28, 841.89);
const LEADING: f32 = 1.45;

pub(crate) type Colour = [u8; 3];

#[derive(Clone, Copy)]
pub(crate) struct Style {
    pub(crate) size: f32,
    pub(crate) bold: bool,
    pub(crate) colour: Colour,
}

/// In points from the page's left edge.
#[derive(Clone, Copy)]
pub(crate) struct Column {
    pub(crate) left: f32,
    pub(crate) right: f32,
    pub(crate) flush_right: bool,
}

/// Text that has been set, and waits for its place down the page.
pub(crate) struct Block {
    lines: Vec<Line>,
    column: Column,
    style: Style,
}

impl Block {
    pub(crate) fn height(&self) -> f32 {
        self.lines.len() as f32 * self.style.size * LEADING
    }
}

enum Mark {
    Text(f32, Block),
    Bar(Option<Rect>, Colour),
    Picture(Point, Option<Size>, Image),
}

pub(crate) struct Sheets {
    pub(crate) typesetter: Typesetter,
    pages: Vec<Vec<Mark>>,
}

impl Sheets {
    pub(crate) fn new(typesetter: Typesetter) -> Self {
        Self { typesetter, pages: Vec::new() }
    }

    /// Answers its index.
    pub(crate) fn add_page(&mut self) -> usize {
        self.pages.push(Vec::new());
        self.pages.len() - 1
    }

    pub(crate) fn set(&mut self, text: &str, column: Column, style: Style) -> Block {
        Block {
            lines: self.typesetter.lines(text, style.bold, (column.right - column.left) / style.size),
            column,
            style,
        }
    }

    pub(crate) fn place(&mut self, page: usize, top: f32, block: Block) {
        self.pages[page].push(Mark::Text(top, block));
    }

    pub(crate) fn bar(&mut self, page: usize, column: Column, top: f32, height: f32, colour: Colour) {
        self.pages[page]
            .push(Mark::Bar(Rect::from_ltrb(column.left, top, column.right, top + height), colour));
    }

    /// Answers its width.
    pub(crate) fn picture(&mut self, page: usize, left: f32, top: f32, height: f32, image: Image) -> f32 {
        let (across, down) = image.size();
        // A very wide one is drawn lower, so that it stays on the page.
        let scale = (height / down as f32).min(5.0 * height / across as f32);
        let size = Size::from_wh(across as f32 * scale, down as f32 * scale);
        self.pages[page].push(Mark::Picture(Point::from_xy(left, top), size, image));
        across as f32 * scale
    }

    pub(crate) fn draw(&self, title: String) -> Result<Vec<u8>, PdfError> {
        let fill = |[red, green, blue]: Colour| {
            Some(Fill { paint: rgb::Color::new(red, green, blue).into(), ..Fill::default() })
        };
        let mut document = Document::new();
        document
            .set_metadata(Metadata::new().title(title).language("en".to_owned()).creator("Berth".to_owned()));
        for marks in &self.pages {
            let mut page =
                document.start_page_with(PageSettings::from_wh(SIZE.0, SIZE.1).unwrap_or_default());
            let mut surface = page.surface();
            for mark in marks {
                match mark {
                    Mark::Bar(rect, colour) => {
                        let mut path = PathBuilder::new();
                        rect.iter().for_each(|rect| path.push_rect(*rect));
                        surface.set_fill(fill(*colour));
                        path.finish().iter().for_each(|path| surface.draw_path(path));
                    }
                    Mark::Picture(corner, size, image) => {
                        surface.push_transform(&Transform::from_translate(corner.x, corner.y));
                        size.iter().for_each(|size| surface.draw_image(image.clone(), *size));
                        surface.pop();
                    }
                    Mark::Text(top, Block { lines, column, style }) => {
                        surface.set_fill(fill(style.colour));
                        for (row, line) in lines.iter().enumerate() {
                            let y = top + style.size * (1.05 + LEADING * row as f32);
                            let mut x = if column.flush_right {
                                column.right - text::width(line) * style.size
                            } else {
                                column.left
                            };
                            for run in line {
                                let font = self.typesetter.fonts[run.font].embedded.clone();
                                surface.draw_glyphs(
                                    Point::from_xy(x, y),
                                    &run.glyphs,
                                    font,
                                    &run.text,
                                    style.size,
                                    false,
                                );
                                x += run.width * style.size;
                            }
                        }
                    }
                }
            }
            surface.finish();
            page.finish();
        }
        document.finish().map_err(|error| PdfError(format!("{error:?}")))
    }
}
