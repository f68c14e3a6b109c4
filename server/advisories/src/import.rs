//! Taking in a bulletin, or an advisory by hand.

use berth_csaf::{Bulletin, Flaw, Gpus, Statement, Status, Subject};
use berth_kernel::{Ctx, Error, Event, Exempt, Result, check_count};
use berth_types::{AdvisoryId, Component};
use berth_wire::{
    advisories::{Advisory, AdvisorySource, EnterAdvisory},
    catalog::GpuVendor,
};
use serde_json::json;

use crate::{Advisories, find, review::Review};

const MAX_ADVISORIES: i64 = 5000;
/// Of fixed versions, and of CVEs.
const MAX_LISTED: usize = 20;
pub(crate) const OLDER: &str = "older_revision";

/// A large file would hold up other requests.
pub(crate) async fn read(file: Vec<u8>) -> Result<Result<Bulletin, berth_csaf::Refusal>> {
    tokio::task::spawn_blocking(move || berth_csaf::read(&file)).await.map_err(Error::internal)
}

impl Advisories {
    /// A revision replaces the advisory and keeps its id. An older one is refused.
    pub async fn import(&self, ctx: &Ctx, file: &[u8]) -> Result<Advisory> {
        let tx = self.write(ctx).await?;
        let bulletin =
            read(file.to_vec()).await?.map_err(|refusal| Error::invalid("file", refusal.to_string()))?;
        let mut review = Review::begin(tx).await?;
        let id = save(&mut review, &bulletin, AdvisorySource::Upload).await?;
        answer(review, id).await
    }

    pub async fn enter(&self, ctx: &Ctx, request: EnterAdvisory) -> Result<Advisory> {
        let tx = self.write(ctx).await?;
        let flaws = flaws_of(&request)?;
        let mut review = Review::begin(tx).await?;
        let earlier = sqlx::query_scalar!(
            "select revision::integer from advisories where namespace = '' and name = $1",
            request.name.as_str()
        );
        let revision = earlier.fetch_optional(review.tx.conn()).await?.flatten().unwrap_or(0) + 1;
        let bulletin = Bulletin {
            namespace: String::new(),
            id: request.name.to_string(),
            publisher: "The operator".to_owned(),
            title: request.title.to_string(),
            revision: revision.to_string(),
            released_at: Some(review.tx.now()),
            flaws,
        };
        let id = save(&mut review, &bulletin, AdvisorySource::Hand).await?;
        answer(review, id).await
    }
}

async fn answer(review: Review, id: AdvisoryId) -> Result<Advisory> {
    let mut tx = review.conclude_and_wake().await?;
    let advisory = find(&mut tx, &id.into()).await?;
    // If anything has changed, its event is recorded already.
    tx.commit(Exempt::NoChange, advisory).await
}

pub(crate) async fn save(
    review: &mut Review,
    bulletin: &Bulletin,
    source: AdvisorySource,
) -> Result<AdvisoryId> {
    let Bulletin { namespace, id: name, publisher, title, revision, released_at, flaws } = bulletin;
    let (tx, cves, flaws) =
        (&mut review.tx, Vec::from_iter(flaws.iter().map(|flaw| flaw.id.clone())), json!(flaws));
    let earlier = sqlx::query!(
        r#"select id, revision, released_at, title, withdrawn, flaws = $3 as "says_the_same!" from advisories
           where namespace = $1 and name = $2"#,
        namespace,
        name,
        flaws,
    );
    let earlier = earlier.fetch_optional(tx.conn()).await?;
    let id = earlier.as_ref().map_or_else(AdvisoryId::generate, |earlier| earlier.id.into());
    match &earlier {
        None => {
            let count = sqlx::query_scalar!("select count(*) from advisories where not withdrawn");
            check_count(count.fetch_one(tx.conn()).await?, MAX_ADVISORIES, "advisories")?;
        }
        Some(earlier) if bulletin.is_older_than(&earlier.revision, earlier.released_at) => {
            let detail = format!(
                "This is revision {revision} of {name}, and a later one, {}, has been imported. Nothing was changed.",
                earlier.revision
            );
            return Err(Error::conflict(OLDER, detail));
        }
        Some(earlier) => {
            let is_same = earlier.says_the_same && (&earlier.revision, &earlier.title) == (revision, title);
            // A feed brings back what was withdrawn only with a revision.
            if is_same && !(earlier.withdrawn && source == AdvisorySource::Upload) {
                return Ok(id);
            }
        }
    }
    sqlx::query!(
        "with lapsed as (update judgements set lapsed = true where advisory_id = $1 and $13)
         insert into advisories (id, namespace, name, publisher, title, revision, source, severity, cves, flaws,
                                 released_at, imported_at)
         values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)
         on conflict (id) do update
         set (publisher, title, revision, source, severity, cves, flaws, released_at, imported_at, withdrawn)
             = ($4, $5, $6, $7, $8, $9, $10, $11, $12, false)",
        id.uuid(),
        namespace,
        name,
        publisher,
        title,
        revision,
        source.as_str(),
        bulletin.severity().as_str(),
        &cves,
        flaws,
        *released_at,
        tx.now(),
        earlier.as_ref().is_some_and(|earlier| !earlier.says_the_same),
    )
    .execute(tx.conn())
    .await?;
    let action = if earlier.is_some() { "advisory.revise" } else { "advisory.import" };
    let detail = json!({
        "title": title, "source": source, "revision": revision, "previous_revision": earlier.map(|earlier| earlier.revision),
        "reason": format!("Revision {revision}."),
    });
    tx.record(Event::new(action, id, name).detail(detail)).await?;
    review.judge_anew(id).await.map(|()| id)
}

fn flaws_of(request: &EnterAdvisory) -> Result<Vec<Flaw>> {
    let (fixed, cves) =
        (request.fixed.as_deref().unwrap_or_default(), request.cves.as_deref().unwrap_or_default());
    if let Some((field, _)) =
        [("fixed", fixed.len()), ("cves", cves.len())].iter().find(|list| list.1 > MAX_LISTED)
    {
        return Err(Error::invalid(*field, format!("List at most {MAX_LISTED}.")));
    }
    let (subject, has_branches) = match (request.component, request.gpu_vendor.unwrap_or(GpuVendor::Nvidia)) {
        (Component::Driver, GpuVendor::Nvidia) => {
            (Subject::Driver { gpus: Gpus::NVIDIA.to_vec(), branch: None }, true)
        }
        (Component::Driver, GpuVendor::Amd) => {
            (Subject::Driver { gpus: vec![Gpus::Amd], branch: None }, false)
        }
        (part, GpuVendor::Nvidia) => (Subject::Part(part), false),
        (_, GpuVendor::Amd) => {
            return Err(Error::invalid("gpu_vendor", "Of AMD's software, nodes report only the driver."));
        }
    };
    let affected = match &request.affected {
        Some(wording) => vec![wording.to_string()],
        None if fixed.is_empty() => {
            return Err(Error::invalid("fixed", "Give the fixed version, or the affected ones."));
        }
        None if fixed.len() > 1 && !has_branches => {
            return Err(Error::invalid("affected", "With several fixed versions, say which are affected."));
        }
        None => fixed.iter().map(|fix| format!("prior to {fix}")).collect(),
    };
    let affected = affected.iter().map(|wording| Statement::new(subject.clone(), Status::Affected, wording));
    let fixes = fixed.iter().map(|fix| Statement::new(subject.clone(), Status::Fixed, fix.as_str()));
    let statements: Vec<_> = affected.chain(fixes).collect();
    if !statements.iter().all(Statement::is_readable) {
        let detail = "These versions cannot be read. Write them as `prior to 1.17.8`, `1.16.0 to 1.17.7` or `>=1.16|<1.17.8`.";
        return Err(Error::invalid("affected", detail));
    }
    let ids = if cves.is_empty() {
        vec![request.name.to_string()]
    } else {
        cves.iter().map(ToString::to_string).collect()
    };
    Ok(ids
        .into_iter()
        .map(|id| Flaw { id, severity: request.severity, statements: statements.clone() })
        .collect())
}
