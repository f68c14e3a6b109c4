//! Doing one thing to several rows of a list. `Table::choosing` leads to a page that names them and asks. Each is then
//! a request of its own to the same service as a single one, so one refusal does not hold up the rest.

use berth_kernel::Error;

use crate::{
    http::{FromField, session::Flash},
    pages::prelude::*,
};

/// The most that a page of any list has.
const MOST_ROWS: usize = 120;
const REFUSALS_SHOWN: usize = 5;

/// The ids that were ticked, each once.
pub fn ids<I: Ord>(visit: &Visit) -> Result<Vec<I>>
where
    Vec<I>: FromField,
{
    let mut ids: Vec<I> = visit.form.get("id")?;
    ids.sort();
    ids.dedup();
    if ids.len() > MOST_ROWS {
        return Err(Error::invalid("id", format!("Tick at most {MOST_ROWS} rows at once.")));
    }
    Ok(ids)
}

/// Leaves out one that has gone since it was ticked.
pub fn still_there<T>(found: Result<T>) -> Result<Option<T>> {
    match found {
        Err(Error::NotFound(_)) => Ok(None),
        found => found.map(Some),
    }
}

pub struct Row {
    pub id: String,
    pub name: String,
    pub state: AnyView,
}

pub struct Question {
    /// `Stop`, and `instance`.
    pub verb: &'static str,
    pub noun: &'static str,
    /// The name and the address of the list.
    pub list: (&'static str, String),
    /// What follows, or is lost.
    pub effect: &'static str,
    pub stakes: Stakes,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stakes {
    None,
    /// Something is lost, and the rows stay.
    Loss,
    /// The rows are gone for good, so their number must be typed. [`confirm`] checks it.
    Destruction,
}

impl Question {
    pub fn page(self, rows: Vec<Row>, fields: impl FnOnce() -> AnyView + Send + 'static) -> Page {
        let Self { verb, noun, list: (list, back), effect, stakes } = self;
        let how_many = count(rows.len(), noun);
        if rows.is_empty() {
            let action = view! { <LinkButton href=back.clone() label="Back to the list" /> }.into_any();
            let text = "Tick some rows first. Those that you ticked may have gone since.";
            let empty =
                view! { <Empty icon=LuListChecks title="Nothing is ticked" text=text action=action /> };
            return Page::new(format!("{verb} {noun}s")).under(list, back).narrow().body(empty);
        }
        let (tone, look) =
            if stakes != Stakes::None { (Tone::Warning, Look::Danger) } else { (Tone::Plain, Look::Primary) };
        let item = |Row { id, name, state }| {
            view! { <li><input type="hidden" name="id" value=id /> <strong class="breaks">{name}</strong> {state}</li> }
        };
        let typed = format!("Type {how_many} to confirm");
        Page::new(format!("{verb} {how_many}")).under(list, &back).narrow().body(view! {
            <PostForm submit=verb look=look cancel=back>
                <Hidden name="action" />
                <Notice tone=tone text=effect />
                <ul class="ticked">{rows.into_iter().map(item).collect_view()}</ul>
                {fields()}
                {(stakes == Stakes::Destruction).then(|| view! { <Input name="confirm" label=typed autofocus=true /> })}
            </PostForm>
        })
    }
}

/// Checks that the number of what is about to be destroyed was typed.
pub fn confirm(visit: &Visit, noun: &str) -> Result<()> {
    visit.form.confirm(&count(visit.form.values("id").len(), noun))
}

#[derive(Default)]
pub struct Tally {
    done: usize,
    refusals: Vec<String>,
}

impl Tally {
    pub fn add<T>(&mut self, name: &str, result: Result<T>) -> Result<()> {
        match result {
            Ok(_) | Err(Error::Repeated(_)) => self.done += 1,
            Err(error @ (Error::Barred(_) | Error::Internal(_))) => return Err(error),
            Err(refusal) => self.refusals.push(format!("{name}: {refusal}")),
        }
        Ok(())
    }

    /// Leads back to the list, with `Stopping 2 instances.` and why any were left.
    pub async fn report(self, visit: &Visit, list: &str, outcome: &str, noun: &str) -> Reply {
        let all = self.done + self.refusals.len();
        if self.refusals.is_empty() {
            return visit.done(list, format!("{outcome} {}.", count(all, noun))).await;
        }
        let (shown, rest) = self.refusals.split_at(self.refusals.len().min(REFUSALS_SHOWN));
        let rest = if rest.is_empty() { String::new() } else { format!(" And {} more.", rest.len()) };
        let text = format!("{outcome} {} of {}. {}{rest}", self.done, count(all, noun), shown.join(" "));
        visit.session.flash(Flash::Refused(text)).await?;
        visit.redirect(list)
    }
}
