//! Pages that need no sign-in.

pub mod check_mail;
pub mod forgot_password;
pub mod invitation;
pub mod mailbox;
pub mod order;
pub mod passkey_sign_in;
pub mod pricing;
pub mod reference;
pub mod reset_password;
pub mod routes;
pub mod second_factor;
pub mod setup;
pub mod sign_in;
pub mod sign_up;
pub mod sso;
pub mod sso_callback;
pub mod status;
