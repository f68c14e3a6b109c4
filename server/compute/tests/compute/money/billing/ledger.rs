//! What the database refuses, and what `doctor` notices if that is got round.

use berth_types::Amount;
use berth_wire::billing::Book;
use proptest::{prelude::*, strategy::ValueTree, test_runner::TestRunner};
use rust_decimal::Decimal;

use super::*;

async fn with_an_invoice() -> Books {
    let books = Books::without_nodes("2027-01-31T10:00").await;
    books.charge(json!({ "amount": "10.00" })).await;
    books.go_to("2027-02-01").await;
    books
}

#[tokio::test]
async fn the_database_refuses_an_unbalanced_entry_and_any_change_to_what_is_final() {
    let books = with_an_invoice().await;
    let entry =
        "insert into ledger_entries (id, org_id, currency, kind, source_id, memo, posted_at, postings)
                 select id, id, currency, 'payment', id, '', now(), 2 from orgs;";
    let postings = |of: &str, amounts: &str| {
        format!(
            "insert into ledger_postings select id, org_id, book, amount from ledger_entries, (values {amounts}) p (book, amount) where kind = '{of}';"
        )
    };
    for (statement, refusal) in [
        (entry.to_owned(), "does not balance"),
        (entry.to_owned() + &postings("payment", "('bank', 5), ('prepaid', -4)"), "does not balance"),
        (postings("invoice", "('bank', 5), ('prepaid', -5)"), "does not balance"),
        ("update ledger_postings set amount = -amount".into(), "append-only"),
        ("delete from ledger_entries".into(), "append-only"),
        ("truncate ledger_postings".into(), "append-only"),
        ("update invoices set total = 0".into(), "append-only"),
        ("delete from invoices".into(), "append-only"),
    ] {
        let error = books.sql(&statement).await.unwrap_err().to_string();
        assert!(error.contains(refusal), "{statement}: {error}");
    }
    books.sql(&(entry.to_owned() + &postings("payment", "('bank', 5), ('prepaid', -5)"))).await.unwrap();
}

#[tokio::test]
async fn doctor_notices_damage_to_the_ledger_and_to_invoices() {
    let books = with_an_invoice().await;
    assert_sound(&books.world).await;
    for (damage, words) in [
        (
            "update ledger_postings set amount = -9 where book = 'revenue'",
            "2 of its 2 postings, which sum to 1.00",
        ),
        ("update invoices set total = 11", "INV-000001 has a total of 11, lines and taxes of 10.00"),
        (
            "update invoice_numbers set last = 2 where kind = 'invoice'",
            "2 numbers of the kind invoice were given out, and 1",
        ),
    ] {
        books.sql(&format!("set session_replication_role = replica; {damage}")).await.unwrap();
        let breaches = books.world.breaches().await.unwrap().join("\n");
        assert!(breaches.contains(words), "{breaches}");
    }
}

#[tokio::test]
async fn whatever_happens_the_ledger_sums_to_zero_and_the_account_is_what_was_paid_less_what_was_invoiced() {
    let steps = prop::collection::vec((0..5, 1..20_000i64), 60)
        .new_tree(&mut TestRunner::deterministic())
        .unwrap()
        .current();
    let (books, mut paid) = (Books::without_nodes("2027-01-31T10:00").await, Amount::default());
    let (billing, operator, org) = (&books.billing, &books.operator, &books.org);
    books.tax(json!([{ "name": "VAT", "percent": "25.5" }])).await;
    for (step, cents) in steps {
        let amount = Amount::from(Decimal::new(cents, 2));
        match step {
            0 => {
                books
                    .charge(json!({ "amount": if cents % 3 == 0 { -amount } else { amount.times(4) } }))
                    .await
            }
            1 => {
                books.pay(&amount.to_string()).await;
                paid = paid + amount;
            }
            2 => {
                let expires_on = berth_types::Day::from(
                    books.services.store.clock().now() + time::Duration::days(1 + cents % 50),
                );
                let credit =
                    request(json!({ "amount": amount, "reason": "Trial", "expires_on": expires_on }));
                billing.create_credit(operator, org, credit).await.unwrap();
            }
            3 => hours(&books.world, 24.0 * 20.0).await,
            _ => {
                let invoices = books.invoices().await;
                if let Some(one) =
                    invoices.iter().find(|one| one.credited.is_zero() && one.content.subtotal >= amount)
                {
                    let note = request(json!({ "amount": amount, "reason": "Mistake" }));
                    billing.create_credit_note(operator, org, one.id, note).await.unwrap();
                }
            }
        }
        let (account, invoices) = (books.account().await, books.invoices().await);
        let invoiced: Amount = invoices.iter().map(|one| one.content.total - one.credited).sum();
        assert_eq!(account.balance - account.due, paid - invoiced);
        assert!(account.balance.is_zero() || account.due.is_zero(), "a balance is left beside a debt");
    }
    let postings = Vec::from_iter(
        billing.ledger(operator, org, ALL).await.unwrap().items.into_iter().flat_map(|entry| entry.postings),
    );
    assert!(postings.iter().map(|posting| posting.amount).sum::<Amount>().is_zero());
    for book in [Book::CreditNotes, Book::Promotional, Book::TaxPayable, Book::Bank] {
        assert!(postings.iter().any(|posting| posting.book == book), "nothing touched {book}");
    }
    assert_sound(&books.world).await;
}
