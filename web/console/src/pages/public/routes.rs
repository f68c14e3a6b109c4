//! The addresses of these pages.

use super::*;
use crate::routes::{Route, routes};

#[rustfmt::skip]
pub fn table() -> Vec<Route> {
    routes! {
        page "/check-mail" => check_mail,
        form "/forgot-password" => forgot_password,
        form "/invitation" => invitation,
        page "/mailbox" => mailbox,
        page "/order/{offering}" => order,
        page "/pricing" => pricing,
        form "/reset-password" => reset_password,
        form "/setup" => setup,
        form "/sign-in" => sign_in,
        form "/sign-in/passkey" => passkey_sign_in,
        form "/sign-in/second-factor" => second_factor,
        post "/sign-out" => sign_in::sign_out,
        form "/sign-up" => sign_up,
        form "/sso" => sso,
        page "/sso/callback" => sso_callback,
        post "/sso/sign-in" => sso::at_installation,
        page "/sso/{org}/callback" => sso_callback,
        page "/status" => status,
        page "/v1/docs" => reference,
        page "/v1/docs/{section}" => reference::section,
    }
}
