//! Which keys must have signed an image, and where it can run, given those that have.

use berth_kernel::{Error, Result, Tx};
use berth_types::{ImageReference, OrgId, SigningKeyId};

use super::Verdict;

const NOT_SIGNED: &str = "image_not_signed";
const UNCHECKED: &str = "image_not_checked";
pub(crate) const REFUSALS: [&str; 2] = [NOT_SIGNED, UNCHECKED];

#[derive(Clone, Debug)]
pub(super) struct Key {
    pub(super) id: SigningKeyId,
    pub(super) name: String,
    /// `None` for the org's.
    pool: Option<String>,
    pub(super) public_key: String,
    /// Whether it is on record as having signed the image that it was loaded for.
    pub(super) on_record: bool,
}

/// One of the org's keys must have signed, if it has any. So must one of the pool's.
#[derive(Clone, Debug)]
pub(super) struct Requirement {
    pub(super) keys: Vec<Key>,
}

impl Requirement {
    pub(super) async fn load(
        tx: &mut Tx,
        org: OrgId,
        pools: &[String],
        image: Option<&ImageReference>,
    ) -> Result<Self> {
        let keys = sqlx::query_as!(
            Key,
            r#"select id, name, (select name from pools where id = pool_id) as pool, public_key,
                      exists (select from verified_images where org_id = $1 and reference = $3 and key_id = k.id) as "on_record!"
               from signing_keys k where holder = any(array(select id from pools where name = any($2)) || $1::uuid) order by name"#,
            org.uuid(),
            pools,
            image.map(ImageReference::as_str),
        );
        Ok(Self { keys: keys.fetch_all(tx.conn()).await? })
    }

    /// What is known of the image without asking its registry.
    pub(super) fn on_record(&self, image: &ImageReference) -> Verdict {
        let signers = self.keys.iter().filter(|key| key.on_record).map(|key| key.id).collect();
        Verdict { asked: image.clone(), found: Ok((image.clone(), signers)) }
    }

    /// Those of `pools` that the image can run in. If there is none, the refusal says why.
    pub(super) fn pools_for(&self, verdict: &Verdict, pools: &[String]) -> Result<Vec<String>> {
        self.check(verdict, None)?;
        let accepting =
            Vec::from_iter(pools.iter().filter(|pool| self.check(verdict, Some(pool)).is_ok()).cloned());
        match pools.first() {
            Some(first) if accepting.is_empty() => self.check(verdict, Some(first)).map(|()| accepting),
            _ => Ok(accepting),
        }
    }

    /// For what could run in any of the pools that it was loaded for.
    pub(super) fn check_all(&self, verdict: &Verdict) -> Result<()> {
        self.keys.iter().try_for_each(|key| self.check(verdict, key.pool.as_ref()))
    }

    /// Against the keys of one pool, or else against the org's.
    fn check(&self, verdict: &Verdict, pool: Option<&String>) -> Result<()> {
        let keys = Vec::from_iter(self.keys.iter().filter(|key| key.pool.as_ref() == pool));
        if keys.is_empty() || keys.iter().any(|key| verdict.signers().contains(&key.id)) {
            return Ok(());
        }
        let who = pool.map_or_else(|| "The org".to_owned(), |pool| format!("The pool {pool}"));
        let names = Vec::from_iter(keys.iter().map(|key| key.name.as_str())).join(" or ");
        let rule = format!("{who} runs only images that are signed by the key {names}");
        Err(match &verdict.found {
            Ok((image, _)) => Error::conflict(
                NOT_SIGNED,
                format!("{rule}, and {image} has no such signature. Sign it with cosign, or choose another."),
            ),
            Err(cause) => Error::conflict(
                UNCHECKED,
                format!("{rule}, and {} could not be checked: {cause}.", verdict.asked),
            ),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each key is of the pool that has its name, but for `org`. The pools are `a`, `b` and `open`.
    fn pools_for(keys: &[&str], signers: Result<&[&str], &str>) -> Result<String, &'static str> {
        let key = |name: &&str| Key {
            id: SigningKeyId::generate(),
            name: name.to_string(),
            pool: Some(name.to_string()).filter(|name| name != "org"),
            public_key: String::new(),
            on_record: false,
        };
        let requirement = Requirement { keys: keys.iter().map(key).collect() };
        let ids = |names: &[&str]| {
            requirement.keys.iter().filter(|key| names.contains(&&*key.name)).map(|key| key.id).collect()
        };
        let image: ImageReference = "a/b:1".parse().unwrap();
        let found = signers.map(|names| (image.clone(), ids(names))).map_err(str::to_owned);
        let pools = ["a", "b", "open"].map(str::to_owned);
        let accepting = requirement.pools_for(&Verdict { asked: image, found }, &pools);
        accepting.map(|pools| pools.join(" ")).map_err(|refusal| refusal.code())
    }

    #[test]
    fn an_image_needs_a_key_of_its_org_and_a_key_of_its_pool() {
        assert_eq!(pools_for(&["org", "a", "b"], Ok(&["org", "b"])).unwrap(), "b open");
        assert_eq!(pools_for(&["org", "a", "b"], Ok(&["a", "b"])), Err(NOT_SIGNED));
        assert_eq!(pools_for(&["org", "a", "b", "open"], Ok(&["org"])), Err(NOT_SIGNED));
    }

    #[test]
    fn an_image_that_cannot_be_checked_runs_only_where_no_key_applies() {
        assert_eq!(pools_for(&["a"], Err("down")).unwrap(), "b open");
        assert_eq!(pools_for(&["org"], Err("down")), Err(UNCHECKED));
        assert_eq!(pools_for(&["a", "b", "open"], Err("down")), Err(UNCHECKED));
    }
}
