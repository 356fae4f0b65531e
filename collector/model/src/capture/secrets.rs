//! Replaces credentials in text.

use std::borrow::Cow;
use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder};

const REDACTED: &str = "[redacted]";

/// Where a pattern has a group, only the group is the secret.
struct Pattern {
    /// Compiling a pattern costs more than a whole snapshot, so it waits for one of these, in lower case.
    cues: &'static [&'static str],
    regex: &'static str,
}

const PATTERNS: &[Pattern] = &[
    Pattern { cues: &["-----begin"], regex: r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY.*?(?:-----END [A-Z ]*-----|$)" },
    Pattern { cues: &["sk-"], regex: r"\bsk-(?:(?:ant|proj|svcacct|admin|or)-[\w-]{8,}|[\w-]*[A-Za-z0-9]{20}[\w-]*)" },
    Pattern { cues: &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], regex: r"gh[pousr]_[A-Za-z0-9]{16,}" },
    Pattern { cues: &["github_pat_", "glpat-"], regex: r"(?:github_pat_|glpat-)[\w-]{16,}" },
    Pattern { cues: &["akia", "asia"], regex: r"(?:AKIA|ASIA)[A-Z0-9]{16,}" },
    Pattern { cues: &["aiza", "ya29.", "gocspx-"], regex: r"(?:AIza|ya29\.|GOCSPX-)[\w-]{20,}" },
    Pattern { cues: &["xox", "xapp-"], regex: r"\b(?:xox[a-z]|xapp)-[\w-]{10,}" },
    Pattern { cues: &["hooks.slack.com", "/webhooks/"], regex: r"(?:hooks\.slack\.com/services|/api/webhooks)/(\S+)" },
    Pattern { cues: &["_live_", "_test_", "whsec_"], regex: r"\b(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{12,}" },
    Pattern { cues: &["npm_", "hf_", "gsk_", "xai-"], regex: r"\b(?:npm_|hf_|gsk_|xai-)[A-Za-z0-9]{28,}" },
    Pattern { cues: &["pypi-a", "sg.", "dop_v1_"], regex: r"\b(?:pypi-A|SG\.|dop_v1_)[\w.-]{40,}" },
    Pattern { cues: &["eyj"], regex: r"\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*" },
    Pattern { cues: &["://"], regex: r"://[^\s:/@]*:([^\s/]+)@" },
    Pattern { cues: &["authorization"], regex: r#"(?i)authorization["']?\s*[:=]\s*["']?(?:[a-z]+\s+)?([^\s"']{6,})"# },
    Pattern { cues: &["://"], regex: r"://([\w.~%+-]{16,})@" },
    Pattern { cues: &["cookie"], regex: r#"(?i)cookie["']?\s*:\s*["']?((?:[\w.-]+=[^\s"';]*; ?)*[\w.-]+=[^\s"';]*)"# },
    Pattern { cues: &[" -u", " --user"], regex: r#" (?:-u|--user)[ =]?["']?[^\s:"']+:([^\s"']+)"# },
    Pattern {
        cues: &["mysql", "mariadb", "sshpass"],
        regex: r"(?:(?:mysql|mariadb)\w*(?: .*?)?? -p|sshpass -p ?)(\S+)",
    },
    Pattern { cues: &["bearer "], regex: r"(?i)\bbearer +([\w.~+/=-]{16,})" },
    Pattern {
        cues: &["=", ":"],
        regex: r#"(?i)(?:passw(?:or)?d|passphrase|_pass|_pwd|secret|token|credentials?|_key|(?:api|access|account|private|auth)-?key)(?:_\w+)?["']?(?:\s*=\s*("[^"]+"|'[^']+'|[^\s"']+)|\s*:\s*("[^"]+"|'[^']+'|[^\s"']*[^\sa-z"'.,][^\s"']*|[a-z]{16,}))"#,
    },
    Pattern {
        cues: &["--"],
        regex: r#"(?i)--[a-z-]*(?:password|secret|token|key)[ =]("[^"]+"|'[^']+'|[^\s"'-][^\s"']*)"#,
    },
];

static COMPILED: [OnceLock<Regex>; PATTERNS.len()] = [const { OnceLock::new() }; PATTERNS.len()];

pub fn scrub(text: &str) -> Cow<'_, str> {
    let lower = text.to_ascii_lowercase();
    // Most texts are short names, which lack some letter of nearly every cue.
    let letters = lower.bytes().fold(0_u128, |set, byte| set | 1 << (byte & 127));
    let has = |cue: &&str| cue.bytes().all(|byte| letters >> byte & 1 == 1) && lower.contains(cue);
    let mut secrets = Vec::new();
    for (pattern, compiled) in PATTERNS.iter().zip(&COMPILED) {
        if pattern.cues.iter().any(has) {
            let compile = || RegexBuilder::new(pattern.regex).unicode(false).build().expect("patterns are tested");
            let found = compiled.get_or_init(compile).captures_iter(text.as_bytes());
            secrets.extend(found.filter_map(|groups| groups.iter().flatten().last()).map(|secret| secret.range()));
        }
    }
    if secrets.is_empty() {
        return Cow::Borrowed(text);
    }
    secrets.sort_by_key(|secret| secret.start);
    let (mut scrubbed, mut copied) = (String::new(), 0);
    for secret in secrets {
        if secret.start >= copied {
            scrubbed.push_str(&text[copied..text.floor_char_boundary(secret.start)]);
            scrubbed.push_str(REDACTED);
        }
        copied = copied.max(text.ceil_char_boundary(secret.end));
    }
    Cow::Owned(scrubbed + &text[copied..])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `§` stands for the secret part, so that no scanner takes this file for a leak.
    const SAMPLES: &[&str] = &[
        "-----BEGIN RSA PRIVATE KEY-----\n§\n-----END RSA PRIVATE KEY-----",
        "sk-ant-api03-§",
        "sk-§",
        "ghp_§",
        "github_pat_§",
        "AKIA§",
        "AIza§",
        "xoxb-123-§",
        "https://hooks.slack.com/services/T0/B0/§",
        "sk_live_§",
        "npm_§",
        "SG.§",
        "eyJ§.§.§",
        "postgres://admin:p@§@db/app",
        "Authorization: Basic §",
        "Bearer §",
        "DB_PASSWORD=§",
        "AWS_SECRET_ACCESS_KEY = §",
        r#"{"api_key": "two § words"}"#,
        "password: §",
        "DB_PASS=§",
        "SECRET_KEY_BASE=§",
        "STRIPE_KEY=§",
        "TOKEN_PROD=§",
        "AccountKey=§",
        "https://§@github.com",
        "Cookie: theme=dark; session=§;",
        "curl -u admin:§",
        "mysql -u root -p§",
        "--lead-verify-key §",
    ];

    #[test]
    fn every_sample_is_scrubbed_alone_and_inside_text() {
        let secret = "Q7".repeat(22);
        for sample in SAMPLES {
            let sample = sample.replace('§', &secret);
            assert!(!scrub(&sample).contains("Q7"), "{}", scrub(&sample));
            let scrubbed = scrub(&format!("größe {sample} and {sample} 日本")).into_owned();
            assert!(
                !scrubbed.contains("Q7") && scrubbed.starts_with("größe ") && scrubbed.ends_with(" 日本"),
                "{scrubbed}"
            );
        }
        assert!(COMPILED.iter().all(|compiled| compiled.get().is_some()), "a pattern has no sample");
    }

    #[test]
    fn ordinary_titles_are_left_alone() {
        for title in [
            "Fix token refresh: retry on 401",
            "Refresh token: handle expiry",
            "task-list-rendering-for-the-new-dashboard",
            "Add sk-learn-based-ranking-to-search",
            "See https://example.com:8080/docs",
            "Bearer of bad news",
        ] {
            assert_eq!(scrub(title), title);
        }
    }
}
