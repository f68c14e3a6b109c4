//! The pools that run only signed images, and their keys.

use berth_compute::KeyHolder;
use berth_wire::signing::{CreateSigningKey, SigningKey};

use super::keys::{KeyFields, columns};
use crate::pages::prelude::*;

const HERE: &str = "/admin/signed-images";

pub async fn show(operator: Operator) -> Reply {
    let keys = operator.services.compute.signing_keys(&operator.ctx, None, &operator.paging()).await?;
    let pools = operator.services.catalog.pools(&operator.ctx, WHOLE).await?.items;
    let unless = operator.lacks(Permission::CatalogManage);
    let page = || {
        let pool = |key: &SigningKey| paths::admin("pools", key.pool.as_deref().unwrap_or_default());
        let table = Table::paged("Signing keys", &keys)
            .column("Pool", |key| link(pool(key), key.pool.clone().unwrap_or_default()));
        let text = "Every pool runs any image. Add a cosign public key to one, and it runs only what that has signed.";
        let table = columns(table, pool, unless.clone())
            .or(view! { <Empty icon=LuSignature title="No pool requires a signature" text=text /> });
        let pools = Vec::from_iter(pools.iter().map(|pool| Choice::new(&pool.name, &pool.name)));
        let form = view! {
            <PostForm submit="Add key" unless=unless>
                <Select name="pool" label="Pool" choices=pools />
                <KeyFields />
            </PostForm>
        };
        Page::new("Signed images")
            .narrow()
            .lede("A pool with keys starts only images that one of them has signed, the catalog's included. What runs is left running.")
            .actions(view! { <LinkButton href="/admin/images" label="Images and their versions" icon=LuDisc3 /> })
            .body((table, form))
    };
    operator.render(page).await
}

pub async fn submit(mut operator: Operator) -> Reply {
    operator.require(Permission::CatalogManage)?;
    let key = async {
        let (pool, request) =
            (operator.form.get("pool")?, read!(operator.form, CreateSigningKey { name, public_key })?);
        let created = operator
            .services
            .compute
            .create_signing_key(&operator.writer()?, KeyHolder::Pool(&pool), request)
            .await;
        created.map_err(|error| error.in_field("pool"))
    }
    .await;
    let Some(key) = operator.accept(key)? else { return show(operator).await };
    operator.done(HERE, format!("Added the key {}.", key.name)).await
}

pub async fn delete(operator: Operator) -> Reply {
    let (pool, key) = (operator.param("pool")?, operator.param("signing_key")?);
    let deleted =
        operator.services.compute.delete_signing_key(&operator.writer()?, KeyHolder::Pool(&pool), &key).await;
    operator.report(deleted, HERE, "Removed the key.").await
}
