//! What stands where on an invoice.

use berth_types::Amount;
use berth_wire::{
    billing::{Party, TaxTreatment},
    brand::Brand,
    invoices::{Invoice, InvoiceKind, InvoiceLine, InvoiceState},
};
use krilla::image::Image;

use crate::{
    Letterhead,
    sheets::{Block, Colour, Column, Sheets, Style},
    words::{date, figure, money, period, quantity, title},
};

const LEFT: f32 = 50.0;
const RIGHT: f32 = 545.0;
const TOP: f32 = 52.0;
const BOTTOM: f32 = 770.0;

const LOGO_HEIGHT: f32 = 28.0;

const ACCENT: berth_types::Colour = berth_types::Colour([0x0f, 0x5c, 0x5a]);
const RULE: Colour = [0xdd, 0xe1, 0xe4];
const BODY: Style = Style { size: 9.0, bold: false, colour: [0x1b, 0x20, 0x26] };
const STRONG: Style = Style { bold: true, ..BODY };
const FAINT: Style = Style { size: 8.0, colour: [0x5b, 0x64, 0x6e], ..BODY };
const WARNING: Style = Style { colour: [0xb4, 0x23, 0x18], ..STRONG };

const fn left(left: f32, right: f32) -> Column {
    Column { left, right, flush_right: false }
}

const fn right(left: f32, right: f32) -> Column {
    Column { left, right, flush_right: true }
}

const WHOLE: Column = left(LEFT, RIGHT);
const TABLE: [Column; 4] = [left(LEFT, 295.0), right(300.0, 395.0), right(400.0, 460.0), right(465.0, RIGHT)];
const TOTALS: [Column; 2] = [left(300.0, 425.0), right(425.0, RIGHT)];

struct Pen<'a> {
    sheets: &'a mut Sheets,
    invoice: &'a Invoice,
    accent: Colour,
    tint: Colour,
    page: usize,
    y: f32,
}

pub(crate) fn lay_out(
    sheets: &mut Sheets,
    invoice: &Invoice,
    letterhead: Option<&Letterhead>,
    logo: Option<Image>,
) {
    let (colour, paper) =
        (letterhead.and_then(|head| head.brand.colour).unwrap_or(ACCENT), berth_types::Colour::WHITE);
    let (accent, tint) = (colour.readable_on(&[paper]).0, colour.mixed(paper, 93).0);
    let mut pen = Pen { page: sheets.add_page(), sheets, invoice, accent, tint, y: TOP };
    if let Some(letterhead) = letterhead {
        pen.letterhead(letterhead, logo);
    }
    pen.heading();
    pen.parties();
    pen.table_head();
    invoice.content.lines.iter().for_each(|line| pen.line(line));
    pen.totals();
    pen.notes();
    letterhead.iter().for_each(|head| pen.contacts(&head.brand));
    pen.margins(colour.0);
}

fn height(cells: &[Vec<Block>]) -> f32 {
    cells.iter().map(|cell| cell.iter().map(Block::height).sum()).fold(0.0, f32::max)
}

impl Pen<'_> {
    fn cell(&mut self, column: Column, texts: &[(&str, Style)]) -> Vec<Block> {
        texts.iter().map(|(text, style)| self.sheets.set(text, column, *style)).collect()
    }

    /// Answers whether it had to turn the page.
    fn make_room(&mut self, height: f32) -> bool {
        let full = self.y + height > BOTTOM;
        if full {
            (self.page, self.y) = (self.sheets.add_page(), TOP);
        }
        full
    }

    /// Cells side by side, which stay on one page.
    fn row(&mut self, cells: Vec<Vec<Block>>, gap: f32) {
        let height = height(&cells);
        self.make_room(height);
        for cell in cells {
            let mut top = self.y;
            for block in cell {
                let next = top + block.height();
                self.sheets.place(self.page, top, block);
                top = next;
            }
        }
        self.y += height + gap;
    }

    fn rule(&mut self, column: Column, colour: Colour, gap: f32) {
        self.sheets.bar(self.page, column, self.y, 0.6, colour);
        self.y += gap;
    }

    fn letterhead(&mut self, head: &Letterhead, logo: Option<Image>) {
        let top = self.y;
        let width = logo.map(|logo| self.sheets.picture(self.page, LEFT, top, LOGO_HEIGHT, logo));
        if head.shows_name {
            let column = left(LEFT + width.map_or(0.0, |width| width + 10.0), RIGHT);
            let name = self.cell(column, &[(&head.brand.name, Style { size: 13.0, ..STRONG })]);
            self.y += 4.0;
            self.row(vec![name], 18.0);
        }
        self.y = self.y.max(top + width.map_or(0.0, |_| LOGO_HEIGHT + 18.0));
    }

    fn contacts(&mut self, brand: &Brand) {
        let support = brand.support_email.iter().map(|address| format!("Questions: {address}"));
        for line in support.chain(brand.legal_links().map(|(words, url)| format!("{words}: {url}"))) {
            let cell = self.cell(WHOLE, &[(&line, FAINT)]);
            self.row(vec![cell], 1.0);
        }
    }

    fn heading(&mut self) {
        let (invoice, content) = (self.invoice, &self.invoice.content);
        let is_invoice = invoice.kind == InvoiceKind::Invoice;
        let name = if is_invoice { "Invoice" } else { "Credit note" };
        let name =
            self.cell(left(LEFT, 190.0), &[(name, Style { size: 20.0, colour: self.accent, ..STRONG })]);
        let big = Style { size: 20.0, ..BODY };
        let standing = match invoice.state {
            InvoiceState::Draft => ("DRAFT".to_owned(), Style { size: 20.0, ..WARNING }),
            _ if !is_invoice => (format!("{} credited", money(-content.total, content.currency)), big),
            InvoiceState::Paid => ("Nothing left to pay".to_owned(), big),
            _ => (format!("{} due", money(invoice.due, content.currency)), big),
        };
        let standing = self.cell(right(200.0, RIGHT), &[(&standing.0, standing.1)]);
        self.row(vec![name, standing], 12.0);

        let due = invoice.due_at.filter(|_| is_invoice);
        let terms = due.zip(invoice.issued_at).map(|(due, issued)| match (due - issued).whole_days() {
            0 => "Due on receipt".to_owned(),
            days => format!("Net {days}"),
        });
        for (label, value) in [
            ("Number", invoice.number.clone()),
            ("Date of issue", invoice.issued_at.map(date)),
            ("Date due", due.map(date)),
            ("Terms", terms),
            ("Period", Some(period(content.period_start, content.period_end) + ", UTC")),
            ("Purchase order", content.purchase_order.clone()),
            ("Account", Some(invoice.org.clone())),
        ] {
            let Some(value) = value else { continue };
            let label = self.cell(left(LEFT, 135.0), &[(label, Style { size: 9.0, ..FAINT })]);
            let value = self.cell(left(135.0, RIGHT), &[(&value, BODY)]);
            self.row(vec![label, value], 1.0);
        }
        self.y += 18.0;
    }

    fn party(&mut self, column: Column, role: &str, party: &Party, unnamed: &str) -> Vec<Block> {
        let name = party.legal_name.as_ref().map_or(unnamed, |name| name.as_str());
        let lines = party
            .address
            .iter()
            .map(ToString::to_string)
            .chain(party.country.iter().map(ToString::to_string));
        let lines = lines.chain(party.email.iter().map(ToString::to_string));
        let lines: Vec<_> = lines.chain(party.tax_id.iter().map(|id| format!("Tax ID {id}"))).collect();
        if name.is_empty() && lines.is_empty() {
            return Vec::new();
        }
        let mut texts = vec![(role, FAINT), (name, Style { size: 10.5, ..STRONG })];
        texts.extend(lines.iter().map(|line| (line.as_str(), BODY)));
        self.cell(column, &texts)
    }

    fn parties(&mut self) {
        let invoice = self.invoice;
        let seller = self.party(left(LEFT, 280.0), "From", &invoice.content.seller, "");
        let column = if seller.is_empty() { WHOLE } else { left(300.0, RIGHT) };
        let buyer = self.party(column, "Billed to", &invoice.content.buyer, &invoice.org);
        self.row(vec![seller, buyer], 24.0);
    }

    fn table_head(&mut self) {
        let amount = format!("Amount, {}", self.invoice.content.currency);
        let heads = TABLE.into_iter().zip(["Description", "Quantity", "Unit price", &amount]);
        let heads =
            heads.map(|(column, head)| self.cell(column, &[(head, Style { bold: true, ..FAINT })])).collect();
        self.make_room(60.0);
        self.row(heads, 4.0);
        self.rule(WHOLE, self.accent, 6.0);
    }

    fn line(&mut self, line: &InvoiceLine) {
        let content = &self.invoice.content;
        let own_period = (line.period_start, line.period_end) != (content.period_start, content.period_end);
        let under = if own_period { period(line.period_start, line.period_end) } else { String::new() };
        let counted = line.metered.as_ref().filter(|metered| metered.unit_seconds != 0);
        let (used, price) =
            counted.map(|metered| (quantity(metered), figure(metered.unit_price))).unwrap_or_default();
        let cells = vec![
            self.cell(TABLE[0], &[(&line.description, BODY), (&under, FAINT)]),
            self.cell(TABLE[1], &[(&used, BODY)]),
            self.cell(TABLE[2], &[(&price, BODY)]),
            self.cell(TABLE[3], &[(&figure(line.amount), BODY)]),
        ];
        if self.make_room(height(&cells)) {
            self.table_head();
        }
        self.row(cells, 4.0);
        self.rule(WHOLE, RULE, 5.0);
    }

    fn total(&mut self, label: &str, amount: Amount, style: Style) {
        let amount = money(amount, self.invoice.content.currency);
        let cells = vec![self.cell(TOTALS[0], &[(label, style)]), self.cell(TOTALS[1], &[(&amount, style)])];
        self.row(cells, 4.0);
    }

    fn totals(&mut self) {
        let (invoice, content) = (self.invoice, &self.invoice.content);
        self.y += 6.0;
        self.make_room(120.0 + 17.0 * content.taxes.len().min(20) as f32);
        self.total("Subtotal", content.subtotal, BODY);
        for tax in &content.taxes {
            self.total(&format!("{} at {}%", tax.name, tax.percent.decimal().normalize()), tax.amount, BODY);
        }
        self.rule(left(TOTALS[0].left, RIGHT), RULE, 5.0);
        self.total("Total", content.total, STRONG);
        if invoice.kind == InvoiceKind::Invoice && invoice.state != InvoiceState::Draft {
            for (label, amount) in [("Credit notes", invoice.credited), ("Paid", invoice.paid)] {
                if !amount.is_zero() {
                    self.total(label, -amount, BODY);
                }
            }
            self.make_room(30.0);
            self.sheets.bar(self.page, left(TOTALS[0].left - 8.0, RIGHT + 8.0), self.y, 25.0, self.tint);
            self.y += 5.0;
            self.total("Amount due", invoice.due, Style { size: 10.5, colour: self.accent, ..STRONG });
        }
        self.y += 22.0;
    }

    fn notes(&mut self) {
        let (invoice, content) = (self.invoice, &self.invoice.content);
        let tax = match content.tax_treatment {
            TaxTreatment::Standard => None,
            TaxTreatment::ReverseCharge => {
                Some("Reverse charge: the recipient is liable to account for the tax.")
            }
            TaxTreatment::Exempt => Some("Exempt from tax."),
        };
        let earlier = content.brought_forward.is_positive().then(|| {
            let left = money(content.brought_forward, content.currency);
            format!("They had {left} left to pay when this one was made. That is not part of its total.")
        });
        let small = (invoice.state == InvoiceState::CarriedForward)
            .then_some("The amount due is too small to charge, and waits for the next invoice.");
        let payable = invoice.kind == InvoiceKind::Invoice && invoice.state != InvoiceState::Paid;
        for (head, text) in [
            ("Tax", tax),
            ("Earlier invoices", earlier.as_deref()),
            ("Carried forward", small),
            ("How to pay", content.payment_instructions.as_deref().filter(|_| payable)),
        ] {
            let Some(text) = text else { continue };
            let cell = self.cell(WHOLE, &[(head, STRONG), (text, BODY)]);
            self.row(vec![cell], 10.0);
        }
    }

    fn margins(&mut self, stripe: Colour) {
        let (name, style) = match self.invoice.number {
            Some(_) => (title(self.invoice), FAINT),
            None => {
                ("DRAFT: this is not an invoice, and may change.".to_owned(), Style { size: 8.0, ..WARNING })
            }
        };
        for page in 0..=self.page {
            self.sheets.bar(page, left(0.0, 596.0), 0.0, 6.0, stripe);
            self.sheets.bar(page, WHOLE, 790.0, 0.6, RULE);
            let number = format!("Page {} of {}", page + 1, self.page + 1);
            for block in
                [self.sheets.set(&name, WHOLE, style), self.sheets.set(&number, right(LEFT, RIGHT), FAINT)]
            {
                self.sheets.place(page, 796.0, block);
            }
        }
    }
}
