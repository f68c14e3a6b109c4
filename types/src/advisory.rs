//! What an advisory means for a node.

use crate::text_enum;

text_enum! {
    /// On the scale of CVSS.
    AdvisorySeverity {
        Low = "low",
        Medium = "medium",
        High = "high",
        Critical = "critical",
    }
}

text_enum! {
    /// What cannot be read or decided is `unknown`, and never `not_affected`.
    AdvisoryVerdict {
        NotAffected = "not_affected",
        Unknown = "unknown",
        Affected = "affected",
    }
}
