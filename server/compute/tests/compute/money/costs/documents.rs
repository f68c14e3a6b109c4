//! Invoices as PDF, CSV and mail.

use std::{fs, process::Command};

use berth_lab::{ScratchDir, find_program, or_skip};
use berth_wire::invoices::InvoiceState;
use serde_json::Value;

use super::*;

/// With each run of white space as one space, and without Poppler's marks of direction.
fn text_of(pdf: &[u8]) -> Option<String> {
    let (program, dir) = (or_skip(find_program("pdftotext"))?, ScratchDir::new().unwrap());
    let file = dir.path().join("invoice.pdf");
    fs::write(&file, pdf).unwrap();
    let output = Command::new(program).arg("-layout").arg(&file).arg("-").output().unwrap();
    assert_eq!((output.status.success(), String::from_utf8_lossy(&output.stderr)), (true, "".into()));
    let text = String::from_utf8(output.stdout).unwrap().replace(['\u{202a}', '\u{202b}', '\u{202c}'], "");
    Some(text.split_whitespace().collect::<Vec<_>>().join(" "))
}

#[track_caller]
fn assert_says(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "no {phrase:?} in {text}");
    }
}

fn sample(buyer: Value, lines: usize) -> Invoice {
    let month = json!({ "period_start": "2027-01-01T00:00:00Z", "period_end": "2027-02-01T00:00:00Z" });
    let line = |number| {
        with(
            json!({ "kind": "charge", "description": format!("Item {number}."), "amount": "1000.00" }),
            month.clone(),
        )
    };
    let total = format!("{lines}000.00");
    let fields = json!({
        "id": berth_types::InvoiceId::generate(), "kind": "invoice", "org_id": berth_types::OrgId::generate(), "org": "acme",
        "number": "INV-000007", "state": "open", "issued_at": "2027-02-01T00:00:00Z", "due_at": "2027-03-03T00:00:00Z",
        "currency": "EUR", "seller": {}, "buyer": buyer, "tax_treatment": "reverse_charge", "taxes": [],
        "lines": (1..=lines).map(line).collect::<Vec<_>>(), "subtotal": total, "total": total,
        "brought_forward": "0", "paid": "0", "credited": "0", "due": total,
    });
    request(with(fields, month))
}

#[test]
fn an_invoice_carries_the_operators_name_logo_and_links() {
    let brand = request(json!({
        "name": "Nord (GPU)", "colour": "#ffcc00", "support_email": "help@nord.example",
        "privacy_url": "https://nord.example/privacy", "version": 2,
    }));
    let letterhead = berth_pdf::Letterhead { brand, logo: Some(berth_lab::sample_logo()), shows_name: true };
    let has_picture = |pdf: &[u8]| pdf.windows(17).any(|word| word == b"/BitsPerComponent");
    let [plain, headed] =
        [None, Some(&letterhead)].map(|head| berth_pdf::render(&sample(json!({}), 1), head).unwrap());
    assert_eq!((has_picture(&plain.bytes), has_picture(&headed.bytes)), (false, true));
    let Some(text) = text_of(&headed.bytes) else { return };
    assert_says(
        &text,
        &["Nord (GPU) Invoice", "Questions: help@nord.example Privacy: https://nord.example/privacy"],
    );
}

#[test]
fn a_long_draft_has_every_line_and_is_marked_on_each_page_with_no_fonts_installed() {
    let draft = Invoice {
        number: None,
        state: InvoiceState::Draft,
        ..sample(json!({ "legal_name": "Żółć & Ærø (office) \\" }), 90)
    };
    let pdf = berth_pdf::render_with(&draft, None, |_| {}).unwrap();
    assert!(pdf.missing.is_empty());
    let Some(text) = text_of(&pdf.bytes) else { return };
    assert_says(&text, &["Żółć & Ærø (office) \\", "Total EUR 90,000.00", "Reverse charge", "Page 4 of 4"]);
    assert!((1..=90).all(|number| text.matches(&format!("Item {number}. 1,000.00")).count() == 1), "{text}");
    assert_eq!((text.matches("DRAFT:").count(), text.matches("Description").count()), (4, 4));
    assert!(!text.contains("Amount due"));
}

#[test]
fn names_in_other_scripts_are_text_and_what_no_font_has_is_reported() {
    let names = [
        "株式会社 東京計算",
        "서울 인공지능",
        "ООО «Вычисления»",
        "Υπολογιστική Α.Ε.",
        "شركة الحوسبة",
        "חברת מחשוב",
        "श्री गणित संस्थान",
        "บริษัท คำนวณ จำกัด",
    ];
    let bare = berth_pdf::render_with(&sample(json!({ "legal_name": "A 東 B" }), 1), None, |_| {}).unwrap();
    assert_eq!(bare.missing, ['東']);
    for names in names.chunks(4) {
        let pdf = berth_pdf::render(
            &sample(json!({ "legal_name": names[0], "address": names[1..], "country": "JP" }), 1),
            None,
        )
        .unwrap();
        let fonts = if pdf.missing.is_empty() {
            Ok(())
        } else {
            Err(anyhow::anyhow!("no font has {:?}", pdf.missing))
        };
        let Some(text) = or_skip(fonts).and_then(|()| text_of(&pdf.bytes)) else { return };
        assert_says(&text, names);
    }
}

#[tokio::test]
async fn an_invoice_and_its_credit_note_are_mailed_as_pdf_and_download_as_csv() {
    let world = world(1).await;
    set_up_seller(&world).await;
    let (shop, billing) = (Shop::open(&world, "acme", 8).await, &world.services.billing);
    let (owner, org) = (&shop.tenant.owner, shop.tenant.at());
    shop.member(&world, "billing", None).await;
    shop.member(&world, "viewer", None).await;
    let buyer =
        json!({ "legal_name": "Acme GmbH", "tax_id": "DE811907980", "email": "payable@acme.example" });
    billing
        .set_buyer(owner, &org, request(json!({ "buyer": buyer, "purchase_order": "PO-77" })))
        .await
        .unwrap();
    let charge = json!({ "description": "=HYPERLINK(\"x\"), 支援", "amount": "-5.00" });
    billing.create_charge(&world.operator, &org, request(charge)).await.unwrap();
    shop.spend_hours(&world, 10.0).await;
    close_month(&world).await;
    let invoice = shop.newest_invoice().await;

    let csv = bytes(billing.invoice_csv(owner, &org, invoice.id).await).await;
    assert!(csv.starts_with("\u{feff}number,".as_bytes()) && csv.ends_with(b"\r\n"));
    let cells = |row: &Row| ["description", "quantity", "amount"].map(|column| row[column].clone()).join("|");
    assert_eq!(
        rows(&csv).iter().map(cells).collect::<Vec<_>>(),
        ["h100-1x in default|10.000000|20.00", "'=HYPERLINK(\"x\"), 支援||-5.00", "VAT at 24%||3.60"]
    );

    let mut mails = Vec::new();
    for reader in ["owner@acme.example", "billing@example.com", "payable@acme.example"] {
        mails.push(world.mailbox.take(reader, "Invoice INV-000001").await.unwrap());
    }
    assert!(world.mailbox.all().iter().all(|mail| !mail.subject.contains("INV-")));
    assert_says(
        &mails[2].text,
        &["USD 18.60 is due on 3 March 2027", &format!("/orgs/acme/invoices/{}", invoice.id)],
    );
    let note = request(json!({ "amount": "10.00", "reason": "Goodwill" }));
    billing.create_credit_note(&world.operator, &org, invoice.id, note).await.unwrap();
    mails.push(world.mailbox.take("payable@acme.example", "Credit note CN-000001").await.unwrap());

    let [mailed, note] = [2, 3].map(|place| mails[place].attachment.clone().unwrap());
    assert_eq!((&*mailed.file_name, &*note.file_name), ("INV-000001.pdf", "CN-000001.pdf"));
    let Some(text) = text_of(&mailed.content) else { return };
    assert_says(
        &text,
        &[
            "Nordic GPU Oy",
            "Tax ID FI12345678",
            "Tax ID DE811907980",
            "PO-77",
            "Net 30",
            "1 – 31 January 2027",
        ],
    );
    assert_says(&text, &["10 GPU-h 2.00 20.00", "VAT at 24% USD 3.60", "Amount due USD 18.60", "FI21 1234"]);
    assert_says(
        &text_of(&note.content).unwrap(),
        &["Correction of INV-000001: Goodwill", "Total USD -12.40"],
    );
    let now = bytes(billing.invoice_pdf(owner, &org, invoice.id).await).await;
    assert_says(&text_of(&now).unwrap(), &["Credit notes USD -12.40", "Amount due USD 6.20"]);
}
